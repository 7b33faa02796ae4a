import type { Table } from "../../../../staging/table.ts";
import { csvBlock, spool, spooledColumns, spooledTable } from "../../read/spool.ts";
import { validText } from "../../read/unreadable.ts";
import {
  type Blocks,
  type BulkStream,
  logicalColumn,
  type NativeType,
  type RowSelection,
  type TableDef,
  type TableSelection,
} from "../../schema/model.ts";
import { explaining } from "../../schema/names.ts";
import { type Since, standardDialect } from "../contract/dialect.ts";
import { fatal } from "../contract/driver.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { CSV, copyOut } from "./copy.ts";
import { quote, quoteAll } from "./dialect.ts";
import type { PostgresDriver } from "./driver.ts";
import { AS_STORED, namingUndefinedByte, readsBytes } from "./encoding.ts";
import { lockLate, refuseChanged } from "./hold.ts";
import { parser } from "./printed.ts";
import { familySql } from "./relations.ts";

type Field = { name: string; type: NativeType };
type Statement = { sql: string; params: readonly unknown[] };

/** Money is printed in the way of the server's locale, and a number is not. */
const valueSql = (reference: string, { money, item }: NativeType): string =>
  money ? `${reference}::numeric${item ? "[]" : ""}` : reference;

/**
 * A range or a record prints its times in the session's zone. A view or a query can depend on that zone, so it keeps the server's.
 * GMT is UTC under the one name that a server with no time zone files knows.
 */
const zoneSql = (table?: TableDef): string =>
  `set local timezone to ${!table || table.kind === "view" ? "default" : "'GMT'"}`;

const fromSql = ({ sql, descendants }: TableDef, ownRows = false): string =>
  ownRows ? familySql(sql, descendants) : sql;

/** The blocks of a table. If it could not be locked at the start, it is locked for as long as they take. */
async function* whileLocked(catalog: PostgresCatalog, table: TableDef, blocks: Blocks): Blocks {
  const { driver } = catalog;
  const family = catalog.held?.unlocked.get(table.sql);
  if (!family) return yield* blocks;
  await driver.run("savepoint kirke_read");
  try {
    await lockLate(driver, table, family);
    yield* blocks;
  } finally {
    await driver.run("rollback to kirke_read; release kirke_read");
  }
}

/** An error of the source would pass for the target's. It has ended the transaction, so no other route can follow. */
async function* blamingSource(driver: PostgresDriver, { name }: TableDef, blocks: Blocks): Blocks {
  try {
    yield* blocks;
  } catch (error) {
    await explaining(`cannot read "${name}" from ${driver.location.label}`, () => Promise.reject(fatal(error)));
  }
}

export function streamOf(catalog: PostgresCatalog, table: TableDef, ownRows: boolean): BulkStream | undefined {
  const { driver } = catalog;
  if (readsBytes(driver) || table.columns.some(({ type }) => type.money)) return undefined;
  const { kind, columns, native } = table;
  const { children, guarded } = catalog.relation(table.sql);
  // COPY of a table is quicker than COPY of a query and locks no index, but it gives none of the descendants' rows.
  const alone = ownRows ? !table.descendants : children.length === 0;
  const plain =
    alone && kind === "table" && !guarded && !native?.partitions && !columns.some(({ generated }) => generated);
  return {
    engine: "postgres",
    columns: columns.map(logicalColumn),
    open(names, format) {
      const list = quoteAll(names);
      const source = plain ? `${table.sql} (${list})` : `(select ${list} from ${fromSql(table, ownRows)})`;
      const sql = `copy ${source} to stdout (${format === "csv" ? CSV : "format binary"})`;
      const blocks = whileLocked(catalog, table, copyOut(driver.client, sql, { format, setting: zoneSql(table) }));
      const stored = (): Blocks => blocksOf(driver, tableStatement({ table, ownRows }), columns, true);
      return blamingSource(driver, table, namingUndefinedByte(driver, blocks, spooledColumns(columns, table), stored));
    },
  };
}

/** COPY takes no parameters, so a query that has some is fetched through a cursor. With `bytes`, each value is in hex. */
async function* fetched(driver: PostgresDriver, { sql, params }: Statement, bytes: boolean): Blocks {
  await driver.query(`declare kirke no scroll cursor for ${sql}`, params);
  const unhex = (hex: string | null): string | null => hex && Buffer.from(hex, "hex").toString("latin1");
  for (let count = 100; ; ) {
    const rows = await driver.texts(`fetch ${count} from kirke`);
    if (rows.length === 0) break;
    const block = csvBlock(bytes ? rows.map((row) => row.map(unhex)) : rows);
    count = Math.ceil(Math.min(20_000, (rows.length * 2 ** 20) / block.bytes.length));
    yield bytes ? { ...block, bytes: Buffer.from(block.bytes.toString(), "latin1") } : block;
  }
  await driver.run("close kirke");
}

/** A query's columns. Planning it also locks its tables. */
async function fieldsOf(catalog: PostgresCatalog, { sql, params }: Statement): Promise<Field[]> {
  const { driver } = catalog;
  await driver.query(`declare kirke no scroll cursor for ${sql}`, params);
  const { fields } = await driver.query("fetch forward 0 from kirke");
  await driver.run("close kirke");
  const [names = []] = await catalog.texts(
    `select ${fields.map((field) => `format_type(${field.dataTypeID}, ${field.dataTypeModifier})`)}`,
  );
  return Array.fromAsync(fields, async ({ name, dataTypeID }, at) => {
    return { name, type: await catalog.type(String(dataTypeID), names[at]!) };
  });
}

function tableStatement({ table, since, ownRows }: Omit<TableSelection, "io">): Statement {
  const list = table.columns.map(({ name }) => quote(name));
  const select = (since?: Since): string => standardDialect.selectSql(fromSql(table, ownRows), list, since);
  const { money, holds, numeral } = since?.column.type ?? {};
  const integer = holds?.includes("INT");
  // Text may sort in another order here than in the run, and a lookback may be no value of an integer column.
  if (!since || money || (holds === "VARCHAR" && !numeral) || (integer && !/^-?\d+$/.test(String(since.value))))
    return { sql: select(), params: [] };
  return { sql: select({ column: since.column, placeholder: integer ? "$1::bigint" : "$1" }), params: [since.value] };
}

/** The rows of a statement as the spool's CSV, in whatever encoding `bytes` leaves them. */
function blocksOf(driver: PostgresDriver, { sql, params }: Statement, fields: Field[], bytes: boolean): Blocks {
  const hex = bytes && params.length > 0;
  if (hex || fields.some(({ type }) => type.money)) {
    const list = fields.map(({ type }, at) => {
      const value = valueSql(`c${at}`, type);
      return hex
        ? `case when c${at}::text is not null then encode(convert_to(format('%s', ${value}), 'SQL_ASCII'), 'hex') end`
        : value;
    });
    sql = `select ${list} from (${sql}\n) q(${fields.map((_, at) => `c${at}`)})`;
  }
  if (params.length > 0) return fetched(driver, { sql, params }, hex);
  // DuckDB skips a blank line, which is how Postgres would print a row of one empty string.
  const options = [CSV, ...(fields.length === 1 ? ["force_quote *"] : []), ...(bytes ? [AS_STORED] : [])];
  return copyOut(driver.client, `copy (${sql}\n) to stdout (${options})`);
}

export async function readPostgres(catalog: PostgresCatalog, selection: RowSelection): Promise<Table> {
  const { driver } = catalog;
  const { intent } = driver;
  const { table, io } = selection;
  const bytes = readsBytes(driver);
  // Each statement then has a snapshot of its own, so the query's is younger than the locks that planning it took.
  if (!table && intent.use === "read" && !intent.snapshot && !catalog.held)
    await driver.restart({ mode: "isolation level read committed read only" });
  if (table || catalog.held) await driver.run(zoneSql(table));
  const statement = selection.table ? tableStatement(selection) : { sql: selection.query, params: selection.params };
  const fields = table?.columns ?? (await fieldsOf(catalog, statement));
  // A query that shares a snapshot with other reads has locked its tables only now.
  if (!table && catalog.held) await refuseChanged(driver, "a table of the query");
  const columns = spooledColumns(fields, table);
  // DuckDB's cast would take 44 BC for AD 44.
  let ancient = false;
  async function* watched(blocks: Blocks): Blocks {
    const dated = fields.some(({ type }) => type.holds.startsWith("TIMESTAMP"));
    for await (const block of blocks) {
      ancient ||= dated && block.bytes.includes(" BC");
      yield block;
    }
  }
  let blocks = blocksOf(driver, statement, fields, bytes);
  if (table) blocks = whileLocked(catalog, table, blocks);
  blocks = bytes
    ? validText(io, blocks, columns, intent.encoding)
    : namingUndefinedByte(driver, blocks, columns, () => blocksOf(driver, statement, fields, true));
  const made = await spool(selection, watched(blocks), parser);
  return spooledTable(io, made, columns, ancient);
}
