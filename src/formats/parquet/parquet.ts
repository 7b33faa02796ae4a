import { KirkeError } from "../../common/error.ts";
import { quoteName, quotePath, quoteText } from "../../common/quote.ts";
import { aliased, type Column, type Table } from "../../staging/table.ts";
import { emptyTable } from "../../staging/table-writer.ts";
import { unionByName } from "../../staging/union.ts";
import { convert } from "../../types/convert.ts";
import { mapLeaves, someLeaf } from "../../types/logical.ts";
import { readPart } from "../bytes.ts";
import { type Format, type FormatContext, type LocalFile, runsOf } from "../contract.ts";
import { unreadable } from "../refuse.ts";
import { withNanoseconds } from "./int96.ts";

const list = (files: readonly LocalFile[]): string => `[${files.map(({ path }) => quotePath(path))}]`;

function checkEnds({ path, label }: LocalFile): void {
  const [start, end] = [0, -4].map((at) => readPart(path, at, 4).bytes.toString("latin1"));
  if (start === "PAR1" && end === "PAR1") return;
  const why = start === "PAR1" ? "it is cut short" : start === "PARE" ? "it is encrypted" : "it is not a Parquet file";
  throw unreadable(label, why);
}

/** Consecutive files with one schema. DuckDB would cast the others to the first one's types, and round. */
async function schemaRuns(
  files: readonly LocalFile[],
  io: FormatContext,
): Promise<{ run: LocalFile[]; hasInt96: boolean }[]> {
  const found =
    await io.staging.texts(`select file_name, any_value(name) filter (precision > 38), any_value(name) filter (type = 'INT96'),
      md5(string_agg(concat_ws(' ', name, type, num_children, repetition_type, converted_type, precision, scale, logical_type), ',' order by column_id))
    from parquet_schema(${list(files)}) group by file_name`);
  const schemas = new Map(found.map(([path, wide, int96, schema]) => [path, { wide, int96, schema }]));
  for (const { path, label } of files) {
    const column = schemas.get(path)?.wide;
    if (column)
      throw unreadable(label, `column "${column}" has decimals of more than 38 digits`, undefined, { column });
  }
  const runs = runsOf(files, ({ path }) => schemas.get(path)?.schema ?? path);
  return runs.map((run) => ({ run, hasInt96: !!schemas.get(run[0]!.path)?.int96 }));
}

/** Spark writes most of the INT96 that there is, and counts in microseconds. */
async function areFromSpark(files: readonly LocalFile[], io: FormatContext): Promise<boolean> {
  const marks = `select count(*) from parquet_kv_metadata(${list(files)}) where key = 'org.apache.spark.version'`;
  return (await io.staging.run(marks)) === files.length;
}

async function read(files: readonly LocalFile[], io: FormatContext): Promise<Table> {
  files.forEach(checkEnds);
  const tables: Table[] = [];
  try {
    for (const { run, hasInt96 } of await schemaRuns(files, io)) {
      const table = await io.staging.select(`select * from read_parquet(${list(run)}, hive_partitioning = false)`);
      tables.push(hasInt96 && !(await areFromSpark(run, io)) ? await withNanoseconds(table, run, io) : table);
    }
  } catch (cause) {
    if (!(cause instanceof KirkeError) || cause.code === "data" || cause.code === "interrupted") throw cause;
    const file = files.find(({ path }) => cause.message.includes(path)) ?? files[0]!;
    throw unreadable(file.label, cause.message.replaceAll(file.path, file.label), undefined, { cause });
  }
  const real = tables.filter(({ columns }) => columns.length > 1 || columns[0]!.name !== NO_COLUMNS);
  return real.length > 1 ? unionByName(io.staging, real) : (real[0] ?? emptyTable());
}

async function counts(files: readonly LocalFile[], io: FormatContext): Promise<number[]> {
  const found = await io.staging.texts(
    `select file_name, num_rows::VARCHAR from parquet_file_metadata(${list(files)})`,
  );
  const byPath = new Map(found.map(([path, count]) => [path, Number(count)]));
  return files.map(({ path }) => byPath.get(path)!);
}

/** Parquet needs a column, even for no rows of no known shape. */
const NO_COLUMNS = "kirke_no_columns";

const CELLS_IN_GROUP = 3_000_000;

const isHuge = (type: string): boolean => /^(U?HUGEINT|BIGNUM)$/.test(type);
const losesDetail = (type: string): boolean => /^(INTERVAL|TIME WITH TIME ZONE)$|^UNION\(/.test(type);
const mayChange = (type: string): boolean => someLeaf(type, isHuge) || someLeaf(type, losesDetail);

/**
 * SQL for a column in a type that Parquet holds exactly. DuckDB would write a HUGEINT as a DOUBLE, cut an interval to
 * milliseconds and move a time to UTC.
 */
async function stored(table: Table, { name, type }: Column, label: string, io: FormatContext): Promise<string> {
  const reference = quoteName(name);
  if (!mayChange(type)) return reference;
  if (!someLeaf(type, losesDetail)) {
    const decimal = mapLeaves(type, (leaf) => (isHuge(leaf) ? "DECIMAL(38,0)" : leaf));
    const cast = `try(try_cast(${reference} as ${decimal}))`;
    const misfit = `cast(${cast} as VARCHAR) is distinct from cast(${reference} as VARCHAR)`;
    if (!(await io.staging.exists(`(${table.sql}) where ${misfit}`))) return cast;
  } else if (type === "INTERVAL") {
    const fine = `microsecond(${reference}) % 1000 <> 0 or starts_with(cast(${reference} as VARCHAR), '-') or contains(cast(${reference} as VARCHAR), ' -') or hour(${reference}) > 1000`;
    if (!(await io.staging.exists(`(${table.sql}) where ${fine}`))) return reference;
  }
  io.notice(`${label}: wrote "${name}" as text, since Parquet has no type that holds all of its ${type} values.`);
  return convert(reference, type, "VARCHAR").value;
}

async function write(given: Table, { path, label }: LocalFile, io: FormatContext): Promise<number> {
  const table = given.columns.some(({ type }) => mayChange(type)) ? await io.staging.stage(given) : given;
  const values: string[] = [];
  for (const column of table.columns) values.push(await stored(table, column, label, io));
  // DuckDB marks a column as required if its statistics show no NULL, and only staged rows have statistics.
  const optional = values.map((value) => `case when ${value} is not null then ${value} end`);
  const columns = values.length > 0 ? aliased(optional, table.columns) : `null::BOOLEAN as ${NO_COLUMNS}`;
  // Each thread holds a whole row group in memory, so a wide table gets shorter ones than DuckDB's usual.
  const rows = Math.max(2048, Math.min(122_880, Math.floor(CELLS_IN_GROUP / values.length / 2048) * 2048));
  return io.staging.run(
    `copy (select ${columns} from (${table.sql})) to ${quoteText(path)} (format parquet, row_group_size ${rows}, use_tmp_file false)`,
  );
}

export const parquet: Format = {
  read: (files, _options, io) => read(files, io),
  counts,
  write: (table, file, _options, io) => write(table, file, io),
  async open(file, _options, io) {
    const table = await read([file], io);
    if (table.columns.length === 0) return undefined;
    // With its count, which the footer gives, the table is scanned where it lies rather than staged first.
    const count = await io.staging.run(`select count(*) from (${table.sql})`);
    return {
      names: table.columns.map(({ name }) => name),
      table: async () => ({ ...table, count }),
      rewrite: (rows, path) => write(rows, { ...file, path }, io),
    };
  },
};
