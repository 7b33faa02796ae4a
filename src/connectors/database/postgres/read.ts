import type { Table } from "../../../staging/table.ts";
import { type Block, columnOf, type NativeType, type Selection, type TableDef, type Wire } from "../model.ts";
import { selectSql } from "../read-table.ts";
import { csvBlock, spool, spooledTable } from "../spool.ts";
import { copyOut } from "./copy.ts";
import type { PostgresSession } from "./session.ts";

export const CSV = "format csv, null 'NULL'";

const fromSql = ({ sql, native }: TableDef, ownRows = false): string =>
  ownRows && !native?.partitions ? `only ${sql}` : sql;

export function postgresWire(session: PostgresSession, table: TableDef, ownRows: boolean): Wire {
  return {
    engine: "postgres",
    columns: table.columns.map(columnOf),
    open(names, format) {
      const all = names.length === table.columns.length && !table.columns.some(({ generated }) => generated);
      // COPY of a table is a little quicker than COPY of a query, but it leaves out the rows of tables that inherit.
      const plain = all && ownRows && table.kind === "table" && !table.native?.partitions;
      const source = plain ? table.sql : `(select ${session.list(names)} from ${fromSql(table, ownRows)})`;
      return copyOut(session.client, `copy ${source} to stdout (${format === "csv" ? CSV : "format binary"})`);
    },
  };
}

/** COPY takes no parameters, so a query that has some is fetched through a cursor. */
async function* fetched(session: PostgresSession): AsyncGenerator<Block> {
  for (let count = 100; ; ) {
    const rows = await session.texts(`fetch ${count} from kirke`);
    if (rows.length === 0) return;
    const block = csvBlock(rows);
    count = Math.ceil(Math.min(20_000, (rows.length * 2 ** 20) / block.bytes.length));
    yield block;
  }
}

async function queryColumns(session: PostgresSession): Promise<{ name: string; type: NativeType }[]> {
  const { fields } = await session.query("fetch forward 0 from kirke");
  const [names = []] = await session.texts(
    `select ${fields.map((field) => `format_type(${field.dataTypeID}, ${field.dataTypeModifier})`)}`,
  );
  const columns = [];
  for (const [at, { name, dataTypeID }] of fields.entries()) {
    columns.push({ name, type: await session.catalog.type(String(dataTypeID), names[at]!) });
  }
  return columns;
}

export async function readPostgres(session: PostgresSession, selection: Selection, part?: string): Promise<Table> {
  const { io } = session;
  let sql: string;
  let params: readonly unknown[];
  if ("table" in selection) {
    const { table, since, ownRows } = selection;
    const list = table.columns.map(
      ({ name, type }) => session.quote(name) + (type.type === "money" ? "::numeric" : ""),
    );
    const cursor = table.columns.find(({ name }) => name === since?.column)?.type;
    // Text may sort in another order here than in the run, and a lookback may be no value of an integer column.
    const pushed =
      since &&
      cursor &&
      (cursor.holds !== "VARCHAR" || cursor.numeral) &&
      (!cursor.holds.includes("INT") || /^-?\d+$/.test(String(since.value)));
    sql = selectSql(
      session,
      fromSql(table, ownRows),
      list,
      pushed ? { column: since.column, placeholder: cursor.holds.includes("INT") ? "$1::bigint" : "$1" } : undefined,
    );
    params = pushed ? [since.value] : [];
  } else ({ query: sql, params } = selection);
  const cursor = "query" in selection || params.length > 0;
  if (cursor) await session.query(`declare kirke no scroll cursor for ${sql}`, params);
  const columns = "table" in selection ? selection.table.columns : await queryColumns(session);
  // DuckDB's cast would take 44 BC for AD 44.
  let ancient = false;
  async function* watched(blocks: AsyncIterable<Block>): AsyncGenerator<Block> {
    const dated = columns.some(({ type }) => type.holds.startsWith("TIMESTAMP"));
    for await (const block of blocks) {
      ancient ||= dated && block.bytes.includes(" BC");
      yield block;
    }
  }
  // DuckDB skips a blank line, which is how Postgres would print a row of one empty string.
  const format = columns.length === 1 ? `${CSV}, force_quote *` : CSV;
  const blocks =
    params.length > 0 ? fetched(session) : copyOut(session.client, `copy (${sql}\n) to stdout (${format})`);
  const made = await spool(io, watched(blocks), part);
  if (cursor) await session.run("close kirke");
  const spooled = columns.map(({ name, type }) => ({ name, origin: type }));
  return spooledTable(io, made, spooled, "table" in selection ? `"${selection.table.name}"` : "the query", ancient);
}
