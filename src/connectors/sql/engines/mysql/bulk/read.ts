import type { FieldPacket } from "mysql2";
import { KirkeError } from "../../../../../common/error.ts";
import type { Table } from "../../../../../staging/table.ts";
import { plainParam, refuseParamCount } from "../../../read/params.ts";
import { isDated } from "../../../read/printed.ts";
import { type SpooledColumn, spool, spooledColumns, spooledTable } from "../../../read/spool.ts";
import { validText } from "../../../read/unreadable.ts";
import {
  type Blocks,
  type ColumnDef,
  logicalColumn,
  type NativeType,
  type RowSelection,
  type ServerStream,
  type TableDef,
  type TableSelection,
} from "../../../schema/model.ts";
import { explaining, namesOf } from "../../../schema/names.ts";
import type { Since } from "../../contract/dialect.ts";
import { quote } from "../dialect.ts";
import { bound, type MysqlDriver } from "../driver.ts";
import { fieldType } from "../native-types.ts";
import { withValidDates } from "./dates.ts";
import { preparedRows, textRows } from "./rows.ts";
import { checkedQueryText, checkedTextSql, hasGaps, isUnicode } from "./unmapped.ts";

const FLOAT = 4;

/** With `encoding`, the text of a column that is not declared as Unicode is taken as the bytes that are stored. */
const isRecoded = ({ context }: MysqlDriver, { collation }: NativeType): boolean =>
  context.intent.encoding !== undefined && !isUnicode(collation);

function tableSql(driver: MysqlDriver, table: TableDef, columns: readonly ColumnDef[], since?: Since): string {
  const list = columns.map(({ name, type }) => {
    if (isRecoded(driver, type)) return `cast(${quote(name)} as binary)`;
    if (hasGaps(type.collation)) return checkedTextSql(quote(name), type.collation!.split("_")[0]!);
    // The server prints a FLOAT to six digits, and a DOUBLE with all that it has.
    return type.holds === "FLOAT" ? `${quote(name)} * 1e0` : quote(name);
  });
  // A writer that waits for the snapshot's table lock would otherwise go first.
  if (table.unsafe) list[0] = `high_priority ${list[0]}`;
  return driver.dialect.selectSql(table.sql, list, since);
}

/** The warnings that mean a result was cut short: by GROUP_CONCAT, by the packet size, and by a limit on rows. */
const CUTS = ["1260", "1301", "1931"];

/** Passes a statement's rows on, and then fails unless they are all of its rows, from the session's snapshot. */
async function* verified(driver: MysqlDriver, blocks: Blocks, table?: TableDef): Blocks {
  yield* blocks;
  // A table's rows can be cut only where its text is converted by an expression.
  if (table?.kind !== "table" || !table.columns.every(({ type }) => isUnicode(type.collation)))
    await refuseCuts(driver);
  if (table?.unsafe) await driver.snapshot.verify(table);
}

async function refuseCuts(driver: MysqlDriver): Promise<void> {
  const cut = (await driver.texts("show warnings")).find(([, code]) => CUTS.includes(code!));
  if (cut) throw new KirkeError("task", `the server cut the result short: ${cut[2]}`);
  if (driver.server.listsWarnings || (await driver.values("show count(*) warnings"))[0] === "0") return;
  throw new KirkeError(
    "task",
    "the server gave a warning that may mean a cut result, and max_error_count = 0 hides it",
  );
}

export function mysqlStream(driver: MysqlDriver, table: TableDef): ServerStream {
  return {
    engine: "mysql",
    columns: table.columns.map(logicalColumn),
    open(names, _format, zoned) {
      const columns = names.map((name) => table.columns.find((column) => column.name === name)!);
      const types = columns.map(({ type }) => type);
      const blocks = textRows(driver.client, tableSql(driver, table, columns), () => types, zoned);
      return verified(driver, blocks, table);
    },
  };
}

/** A selection's rows as the spool's CSV. A query's `columns` are known once its rows have begun to come. */
interface Rows {
  columns: Pick<ColumnDef, "name" | "type">[];
  blocks: Blocks;
}

function tableRows(driver: MysqlDriver, { table, since }: TableSelection): Rows {
  const { columns } = table;
  const cursor = since?.column.type;
  // Text may sort in another order here than in the run.
  if (!since || !cursor || (cursor.holds === "VARCHAR" && !cursor.numeral))
    return { columns, blocks: mysqlStream(driver, table).open(namesOf(columns), "csv") };
  const [dated, exact] = [isDated(cursor.holds), /INT|DECIMAL|VARCHAR/.test(cursor.holds)];
  const placeholder = dated ? "cast(? as datetime(6))" : exact ? "cast(? as decimal(65,30))" : "?";
  const value = dated ? String(plainParam(since.value)).replace("T", " ").replace(/Z$/, "") : String(since.value);
  const sql = tableSql(driver, table, columns, { column: since.column, placeholder });
  const blocks = preparedRows(driver.client, sql, [value], () => columns.map(({ type }) => type));
  return { columns, blocks: verified(driver, blocks, table) };
}

async function queryRows(driver: MysqlDriver, sql: string, given: readonly unknown[]): Promise<Rows> {
  const { client, context, server } = driver;
  if (context.intent.encoding) {
    throw new KirkeError("usage", "encoding is for a table, since MySQL converts a query's text itself", {
      hint: "In the query, write convert(cast(name as binary) using utf8mb4) with the text's real character set.",
    });
  }
  if (context.intent.use === "read") await driver.run(`set sql_mode = '${server.userMode}'`);
  const { columns: fields, parameters } = await driver.call<Record<"columns" | "parameters", FieldPacket[]>>(
    "prepare",
    sql,
  );
  refuseParamCount(parameters.length, given);
  const params = given.map(bound);
  const columns: Rows["columns"] = [];
  const describe = (sent: FieldPacket[]): NativeType[] => {
    columns.splice(0, columns.length, ...sent.map((field) => ({ name: field.name, type: fieldType(field) })));
    return columns.map(({ type }) => type);
  };
  const prepared = params.length > 0 || fields.some(({ columnType }) => columnType === FLOAT);
  const blocks = prepared ? preparedRows(client, sql, params, describe) : textRows(client, sql, describe);
  return { columns, blocks: checkedQueryText(driver, { sql, params, fields }, verified(driver, blocks)) };
}

export async function readMysql(driver: MysqlDriver, selection: RowSelection): Promise<Table> {
  const { intent } = driver.context;
  await driver.useUtc();
  const { table, io } = selection;
  const { columns, blocks } = selection.table
    ? tableRows(driver, selection)
    : await queryRows(driver, selection.query, selection.params);
  const spooled = (): SpooledColumn[] =>
    spooledColumns(columns, table).map(({ origin: type, ...column }) => ({
      ...column,
      origin: isRecoded(driver, type) ? { ...type, collation: undefined } : type,
      // A tinyint(1) that is no boolean is still a number.
      otherwise: type.type === "tinyint(1)" ? "TINYINT" : undefined,
    }));
  const recoded = columns.map(({ type }) => isRecoded(driver, type));
  const made = await spool(selection, validText(io, blocks, spooled, intent.encoding, recoded));
  if (columns.length === 0)
    throw new KirkeError("usage", "it gives no rows", { hint: "Use execute() for SQL that changes things." });
  const rows = await spooledTable(io, made, spooled());
  // A dry run shows its sample rows as they are, even with a date that is none.
  if (intent.asStored || (intent.use === "write" && io.dryRun)) return rows;
  const about = table ? `"${table.name}"` : "the query";
  const mend = (proven: Table): Promise<Table> =>
    explaining(`cannot read ${about}`, () => withValidDates(io, proven, spooled(), about));
  let mended: Promise<Table> | undefined;
  return rows.prove ? { ...rows, prove: () => (mended ??= rows.prove!().then(mend)) } : mend(rows);
}
