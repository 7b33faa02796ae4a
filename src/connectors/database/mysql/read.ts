import type { FieldPacket, PrepareStatementInfo } from "mysql2";
import { KirkeError } from "../../../graph/error.ts";
import type { Table } from "../../../staging/table.ts";
import { type Block, type ColumnDef, columnOf, type Selection, type StreamWire, type TableDef } from "../model.ts";
import { plainParam } from "../params.ts";
import { selectSql } from "../read-table.ts";
import { spool, spooledTable } from "../spool.ts";
import { preparedRows, textRows } from "./rows.ts";
import type { MysqlSession } from "./session.ts";
import { fieldType } from "./types.ts";

const FLOAT = 4;

/** A time is spelled as MySQL takes it, which is in UTC and with no mark of that. */
export function bound(given: unknown): unknown {
  const value = plainParam(given);
  if (value instanceof Uint8Array) return Buffer.from(value);
  return given instanceof Date ? (value as string).replace("T", " ").slice(0, -1) : value;
}

// The server prints a FLOAT to six digits, and a DOUBLE with all that it has.
const listOf = (session: MysqlSession, columns: readonly ColumnDef[]): string[] =>
  columns.map(({ name, type }) => session.quote(name) + (type.holds === "FLOAT" ? " + 0e0" : ""));

export function mysqlWire(session: MysqlSession, table: TableDef): StreamWire {
  return {
    engine: "mysql",
    columns: table.columns.map(columnOf),
    open(names, _format, to) {
      const columns = names.map((name) => table.columns.find((column) => column.name === name)!);
      return textRows(session.connection, selectSql(session, table.sql, listOf(session, columns)), to, () =>
        columns.map(({ type }) => type),
      );
    },
  };
}

export async function readMysql(session: MysqlSession, selection: Selection, part?: string): Promise<Table> {
  const { connection, io } = session;
  await session.useUtc();
  let columns: Pick<ColumnDef, "name" | "type">[] = [];
  let blocks: AsyncIterable<Block>;
  if ("table" in selection) {
    const { table, since } = selection;
    columns = table.columns;
    const cursor = columns.find(({ name }) => name === since?.column)?.type;
    // Text may sort in another order here than in the run.
    if (since && cursor && (cursor.holds !== "VARCHAR" || cursor.numeral)) {
      const dated = /^(DATE|TIMESTAMP)/.test(cursor.holds);
      const placeholder = dated
        ? "cast(? as datetime(6))"
        : /INT|DECIMAL|VARCHAR/.test(cursor.holds)
          ? "cast(? as decimal(65,30))"
          : "?";
      const value = dated ? String(plainParam(since.value)).replace("T", " ").replace(/Z$/, "") : String(since.value);
      blocks = preparedRows(
        connection,
        selectSql(session, table.sql, listOf(session, table.columns), { column: since.column, placeholder }),
        [value],
        () => {},
      );
    } else
      blocks = mysqlWire(session, table).open(
        columns.map(({ name }) => name),
        "csv",
        "duckdb",
      );
  } else {
    const { query, params } = selection;
    const describe = (fields: FieldPacket[]): ColumnDef["type"][] => {
      columns = fields.map((field) => ({ name: field.name, type: fieldType(field) }));
      return columns.map(({ type }) => type);
    };
    const statement = (await session.call<PrepareStatementInfo>((done) =>
      connection.prepare(query, done),
    )) as unknown as Record<"columns" | "parameters", FieldPacket[]>;
    if (statement.parameters.length !== params.length) {
      throw new KirkeError(
        "usage",
        `the SQL has ${statement.parameters.length} ? placeholders, and params has ${params.length} values`,
      );
    }
    const prepared = params.length > 0 || statement.columns.some(({ columnType }) => columnType === FLOAT);
    blocks = prepared
      ? preparedRows(connection, query, params.map(bound), describe)
      : textRows(connection, query, "duckdb", describe);
  }
  const made = await spool(io, blocks, part);
  if (columns.length === 0)
    throw new KirkeError("usage", "it gives no rows", { hint: "Use execute() for SQL that changes things." });
  const spooled = columns.map(({ name, type }) => ({ name, origin: type }));
  return spooledTable(io, made, spooled, "table" in selection ? `"${selection.table.name}"` : "the query");
}
