import { closeSync, openSync, writeSync } from "node:fs";
import { quoteName, quotePath } from "../../../common/quote.ts";
import { companionNames } from "../../../staging/source-text.ts";
import type { Column, Table } from "../../../staging/table.ts";
import { narrowestDecimal } from "../../../types/infer.ts";
import { uniqueNames } from "../../../types/names.ts";
import type { ConnectorContext } from "../../connector.ts";
import type { Block, NativeType } from "../schema/model.ts";
import { type Blocks, type ColumnDef, primaryKeyOf, type ReadContext, type TableDef } from "../schema/model.ts";
import { isDated, type Parser, standardParser } from "./printed.ts";
import type { KeyedColumn } from "./unreadable.ts";

// Rows leave every database as the same CSV: commas, double quotes and line feeds, the bare word NULL for NULL, and
// bytes as \x and hex digits. It is what servers' bulk loaders take, and DuckDB's quickest way in.

export function csvField(value: unknown): string {
  if (value === null) return "NULL";
  if (typeof value === "string") return `"${value.includes('"') ? value.replaceAll('"', '""') : value}"`;
  if (Object.is(value, -0)) return "-0.0";
  return value instanceof Uint8Array ? `\\x${Buffer.from(value).toString("hex")}` : String(value);
}

export function csvBlock(rows: readonly (readonly unknown[])[]): Block {
  return { bytes: Buffer.from(rows.map((row) => `${row.map(csvField).join(",")}\n`).join("")), rows: rows.length };
}

export interface SpooledColumn extends KeyedColumn {
  origin: NativeType;
  /** The DuckDB types to try, where the source does not enforce its own. `DECIMAL` takes its size from the values. */
  tries?: string[];
  /** The type if none of them holds every value. By default it is text. */
  otherwise?: string;
  /** With `tries`: the outcome, provided that a plain cast to it takes every value. */
  likely?: string;
  /** Of a column with no declared type. */
  certainty?: Column["certainty"];
}

/** A table's or a query's columns, each with the type that it is declared to have. */
export function spooledColumns(fields: readonly Pick<ColumnDef, "name" | "type">[], table?: TableDef): SpooledColumn[] {
  const key = (table && primaryKeyOf(table)) ?? [];
  return fields.map(({ name, type }) => ({ name, origin: type, key: key.includes(name) }));
}

interface Spool {
  path: string;
  rows: number;
  /** No row is longer than this. */
  longest: number;
  parser: Parser;
}

/** Writes rows to a temporary file. `parser` reads the values as their source printed them. */
export async function spool({ io, part }: ReadContext, blocks: Blocks, parser = standardParser): Promise<Spool> {
  const path = io.staging.tempPath(".csv");
  const file = openSync(path, "w", 0o600);
  const made = { path, rows: 0, longest: 0, parser };
  try {
    // DuckDB would drop a byte order mark from the start of the first line.
    writeSync(file, "\n");
    for await (const { bytes, rows } of blocks) {
      io.signal.throwIfAborted();
      for (let at = 0; at < bytes.length; ) at += writeSync(file, bytes, at);
      made.rows += rows;
      made.longest = Math.max(made.longest, bytes.length);
      io.progress({ part, rows: made.rows });
    }
  } finally {
    closeSync(file);
  }
  return made;
}

function scanSql({ path, rows, longest }: Spool, types: readonly string[], parallel: boolean): string {
  if (rows === 0) return `(select ${types.map((type, index) => `null::${type} as c${index}`)} where false)`;
  // The parallel reader fails on a buffer whose size is no multiple of 16.
  const line = 2 ** Math.max(16, Math.ceil(Math.log2(longest + 1024)));
  return `read_csv(${quotePath(path)}, auto_detect = false, header = false, skip = 1, delim = ',', quote = '"', escape = '"',
    new_line = '\\n', nullstr = 'NULL', allow_quoted_nulls = false, hive_partitioning = false, parallel = ${parallel},
    max_line_size = ${line}, buffer_size = ${line * (line > 2 ** 22 ? 2 : 8)},
    columns = {${types.map((type, index) => `c${index}: '${type}'`)}})`;
}

/** The scan that finds, for each column, the first of its types that holds every value. */
async function findTypes(
  io: ConnectorContext,
  made: Spool,
  columns: readonly SpooledColumn[],
  parallel: boolean,
): Promise<string[]> {
  const asks: string[] = [];
  /** Adds an aggregate to the scan, and gives the way to its answer. */
  const ask = (aggregate: string): (() => number) => {
    const at = asks.push(`(${aggregate})::VARCHAR`) - 1;
    return () => Number(answers[at] ?? 0);
  };
  const trial = (text: string, type: string): (() => string | undefined) => {
    const sized = type === "DECIMAL";
    const exact = sized
      ? `regexp_full_match(${text}, '-?(0|[1-9]\\d*)(\\.\\d+)?')`
      : made.parser.parse(text, type).exact;
    if (!exact) return () => type;
    const misfits = ask(`count(*) filter (not (${exact}))`);
    if (!sized) return () => (misfits() > 0 ? undefined : type);
    const digits = (pattern: string): (() => number) => ask(`max(length(regexp_extract(${text}, '${pattern}', 1)))`);
    const [whole, places] = [digits("^-?0?(\\d*)"), digits("\\.(\\d*)")];
    return () => (misfits() > 0 ? undefined : narrowestDecimal(whole(), places()));
  };
  const trials = columns.map(({ origin, tries = [origin.numeral ? "DECIMAL" : origin.holds] }, index) =>
    tries.map((type) => trial(`c${index}`, type)),
  );
  const scan = scanSql(made, new Array(columns.length).fill("VARCHAR"), parallel);
  const [answers = []] = asks.length > 0 && made.rows > 0 ? await io.staging.texts(`select ${asks} from ${scan}`) : [];
  return columns.map(
    ({ otherwise = "VARCHAR" }, at) => trials[at]!.map((result) => result()).find(Boolean) ?? otherwise,
  );
}

/** Whether the source can store one value of this type in several ways, as `1.5` and `1.50`, or a time as any text. */
const hasSpellings = ({ origin, tries }: SpooledColumn, type: string): boolean =>
  tries ? isDated(type) || type === "TIME" : origin.numeral !== undefined && type !== "VARCHAR";

/**
 * A spool as a table. It trusts the declared types, which a scan then proves, unless `doubtful` is set or a type
 * depends on the values.
 */
export async function spooledTable(
  io: ConnectorContext,
  made: Spool,
  given: readonly SpooledColumn[],
  doubtful = false,
): Promise<Table> {
  const names = uniqueNames(given.map(({ name }) => name));
  const build = (types: readonly string[], isProven: (index: number) => boolean, parallel: boolean): Table => {
    const columns = given.map(({ origin, tries, certainty }, index): Column => {
      const type = types[index]!;
      const printed = !tries && type === "VARCHAR" && (origin.holds !== type || origin.numeral !== undefined);
      const column = { name: names[index]!, type, origin: printed ? { ...origin, printed } : origin };
      return certainty ? { ...column, certainty } : column;
    });
    const plain = types.map((type, index) => made.parser.isPlainCast(type, isProven(index)));
    const kept = [...given.keys()].filter(
      (index) => io.sourceText?.spellings && hasSpellings(given[index]!, types[index]!),
    );
    const keptNames = kept.map((index) => names[index]!);
    const companions = companionNames(columns, keptNames);
    const spellings = keptNames.map((name, at) => ({ name, companion: companions[at], stored: true }));
    const list = given.map((_, index) => {
      if (plain[index]) return `cast(c${index} as ${types[index]}) as ${quoteName(names[index]!)}`;
      const { value, exact } = made.parser.parse(`c${index}`, types[index]!);
      const guarded =
        exact && !isProven(index) ? `case when ${exact} then ${value} else error('a type is in doubt') end` : value;
      return `${guarded} as ${quoteName(names[index]!)}`;
    });
    const scanned = types.map((type, index) => (plain[index] && !kept.includes(index) ? type : "VARCHAR"));
    list.push(...kept.map((index, at) => `c${index} as ${quoteName(companions[at]!)}`));
    return { columns, spellings, sql: `select ${list.join(", ")} from ${scanSql(made, scanned, parallel)}` };
  };
  // DuckDB's parallel reader can give up on text with many line breaks, so the last resort reads in one thread.
  let proven: Promise<Table> | undefined;
  const prove = (): Promise<Table> =>
    (proven ??= findTypes(io, made, given, false).then((types) => build(types, () => true, false)));
  if (doubtful) return prove();
  const likely = given.map(({ tries, likely, origin }) => (tries ? likely : origin.numeral ? undefined : origin.holds));
  const open = given.map((column, index) =>
    likely[index] ? { ...column, tries: [], otherwise: likely[index] } : column,
  );
  const types = await findTypes(io, made, open, true).catch(() => undefined);
  return types ? { ...build(types, (index) => !likely[index], true), prove } : prove();
}
