import { constants } from "node:fs";
import { appendFile, copyFile, rm, truncate } from "node:fs/promises";
import { quoteName, quotePath, quoteText } from "../../common/quote.ts";
import type { Table } from "../../staging/table.ts";
import { typeInfo } from "../../types/logical.ts";
import { lambdaName } from "../../types/text.ts";
import { readPart } from "../bytes.ts";
import type { FormatContext, LocalFile } from "../contract.ts";

// DuckDB cuts an INT96 timestamp to microseconds. It gives all 12 bytes from a copy whose footer declares them as bytes.

/**
 * The footer is in Thrift's compact protocol, where a field's header is its distance from the last field and its type.
 * A column starts with its type (INT96), perhaps a length, its repetition and its name.
 */
// biome-ignore lint/suspicious/noControlCharactersInRegex: the footer is binary
const INT96_COLUMN = /(?<=\0)\x15\x06(?:\x25|\x15[\0-\x7f]\x15)([\0\x02\x04]\x18)/g;
/** The type FIXED_LEN_BYTE_ARRAY and the length 12. */
const redeclared = (footer: string): string => footer.replace(INT96_COLUMN, "\x15\x0e\x15\x18\x15$1");

async function redeclaredCopy(path: string, copy: string): Promise<void> {
  const { bytes: end, size } = readPart(path, -8, 8);
  const length = end.readUInt32LE(0);
  const footer = Buffer.from(redeclared(readPart(path, -8 - length, length).bytes.toString("latin1")), "latin1");
  end.writeUInt32LE(footer.length);
  await copyFile(path, copy, constants.COPYFILE_FICLONE);
  await truncate(copy, size - 8 - length);
  await appendFile(copy, Buffer.concat([footer, end]));
}

/** SQL for the nanoseconds since 1970, as a HUGEINT. INT96 has those of the day and then the Julian day, little-endian. */
function nanoseconds(value: string): string {
  const number = (from: number, length: number): string => {
    const bytes = Array.from({ length }, (_, at) => `substr(hex(${value}), ${2 * (from + length - at) - 1}, 2)`);
    return `cast(cast('0x' || ${bytes.join(" || ")} as UBIGINT) as HUGEINT)`;
  };
  return `((${number(8, 4)} - 2440588) * 86400000000000 + ${number(0, 8)})`;
}

type Leaf = (nanoseconds: string) => string;

/** SQL for a value of the copy, with `leaf` wherever its type differs from the one that DuckDB gives the file. */
function rebuilt(value: string, type: string, cut: string, leaf: Leaf): string {
  if (type === cut) return value;
  const [info, other] = [typeInfo(type), typeInfo(cut)];
  const item = lambdaName(value);
  if (info.kind === "list" && other.kind === "list")
    return `list_transform(${value}, lambda ${item}: ${rebuilt(item, info.item, other.item, leaf)})`;
  if (info.kind === "map" && other.kind === "map") {
    const entry = `row(${rebuilt(`${item}.key`, info.key, other.key, leaf)}, ${rebuilt(`${item}.value`, info.value, other.value, leaf)})`;
    return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`;
  }
  if (info.kind !== "struct" || other.kind !== "struct") return leaf(nanoseconds(value));
  const fields = info.fields.map(
    ({ name, type }, at) =>
      `${quoteText(name)}: ${rebuilt(`struct_extract_at(${value}, ${at + 1})`, type, other.fields[at]!.type, leaf)}`,
  );
  return `case when ${value} is not null then {${fields}} end`;
}

const asText: Leaf = (count) => {
  const fraction = `((${count} % 1000000000 + 1000000000) % 1000000000)`;
  const second = `strftime(make_timestamp(cast((${count} - ${fraction}) // 1000 as BIGINT)), '%Y-%m-%dT%H:%M:%S')`;
  return `${second} || rtrim(rtrim('.' || lpad(cast(${fraction} as VARCHAR), 9, '0'), '0'), '.')`;
};

/** The rows of files with one schema, with every digit of their timestamps. `cut` is the table as DuckDB reads it. */
export async function withNanoseconds(cut: Table, files: readonly LocalFile[], io: FormatContext): Promise<Table> {
  const copies = files.map(() => io.staging.tempPath());
  for (const [at, { path }] of files.entries()) await redeclaredCopy(path, copies[at]!);
  const whole = await io.staging.select(
    `select * from read_parquet([${copies.map(quotePath)}], hive_partitioning = false)`,
  );
  const values: string[] = [];
  let keeps = false;
  for (const [at, { name, type }] of whole.columns.entries()) {
    const build = (leaf: Leaf): string => rebuilt(quoteName(name), type, cut.columns[at]!.type, leaf);
    const some = async (test: Leaf): Promise<boolean> => {
      const [yes, no] = [build(test), build((count) => `${count} <> ${count}`)];
      return yes !== no && (await io.staging.exists(`(${whole.sql}) where (${yes}) is distinct from (${no})`));
    };
    let leaf: Leaf = (count) => `make_timestamp(cast(${count} // 1000 as BIGINT))`;
    if (await some((count) => `${count} % 1000 <> 0`)) {
      keeps = true;
      const isText = await some((count) => `abs(${count}) >= 9223372036854775807`);
      leaf = isText ? asText : (count) => `make_timestamp_ns(cast(${count} as BIGINT))`;
      if (isText)
        io.notice(
          `${files[0]!.label}: read the times in "${name}" as text, since a timestamp with nanoseconds must lie between 1678 and 2262.`,
        );
    }
    values.push(`${build(leaf)} as ${quoteName(name)}`);
  }
  if (keeps) return io.staging.select(`select ${values} from (${whole.sql})`);
  for (const copy of copies) await rm(copy);
  return cut;
}
