import { setImmediate as turn } from "node:timers/promises";
import { quoteText } from "../../../../common/quote.ts";
import { readSelection } from "../../read/read-table.ts";
import { type FileStream, logicalColumn, type TableDef, type TableInput } from "../../schema/model.ts";
import { explaining, namesOf } from "../../schema/names.ts";
import type { Load, LoadCounts } from "../contract/bulk.ts";
import { countRows } from "../contract/driver.ts";
import { withSession } from "../open.ts";
import { sqliteDialect as dialect } from "./dialect.ts";
import type { SqliteDriver } from "./driver.ts";

const STEP = 100_000;

/**
 * Copies tables to a private file with no column types, from which another SQLite file can take each value just as it
 * was stored. The source is then free for other tasks.
 */
export async function setAside(
  driver: SqliteDriver,
  tables: readonly TableDef[],
  whole: boolean,
): Promise<TableInput[]> {
  const { location, intent, io } = driver.context;
  const file = io.staging.tempPath(".sqlite");
  const encoding = driver.value("pragma encoding");
  driver.exec(`pragma query_only = off; attach ${quoteText(file)} as kirke_aside`);
  const inputs: TableInput[] = [];
  for (const [at, def] of tables.entries()) {
    const [copy, list] = [`t${at}`, dialect.list(namesOf(def.columns))];
    await explaining(`cannot read "${def.name}" from ${location.label}`, async () => {
      await driver.run(`create table kirke_aside.${copy} (${list})`);
      await driver.run(`insert into kirke_aside.${copy} select ${list} from main.${def.sql}`);
    });
    await turn();
    let rows: ReturnType<TableInput["table"]> | undefined;
    const read = (): ReturnType<TableInput["table"]> =>
      withSession({ ...location, address: file }, { use: "read", encoding: intent.encoding }, io, (own) =>
        readSelection(own, { table: { ...def, sql: copy }, io, part: whole ? def.name : undefined }),
      );
    // Files can be attached to each other only if their text is in one encoding.
    const stream =
      encoding === "UTF-8" && !intent.encoding
        ? { engine: "sqlite" as const, columns: def.columns.map(logicalColumn), file, table: copy }
        : undefined;
    inputs.push({ name: def.name, like: def, stream, table: () => (rows ??= read()) });
  }
  await driver.patiently("commit");
  return inputs;
}

/** Inserts the rows of a table that was set aside, in steps between which an abort can come. */
export async function loadSetAside(driver: SqliteDriver, { into, columns, feed, onRows }: Load): Promise<LoadCounts> {
  const { stream, names } = feed as { stream: FileStream; names: string[] };
  const { file, table } = stream;
  if (!driver.value("select 1 from pragma_database_list where name = 'kirke_aside'"))
    driver.exec(`attach ${quoteText(file)} as kirke_aside`);
  const total = await countRows(driver, `kirke_aside.${table}`);
  let stored = 0;
  for (let done = 0; done < total; done += STEP) {
    const select = `select ${dialect.list(names)} from kirke_aside.${table} where _rowid_ > ${done} limit ${STEP}`;
    stored += await driver.run(dialect.insertSql(into, namesOf(columns), select));
    onRows(Math.min(total, done + STEP));
    await turn();
  }
  return { stored, skipped: total - stored };
}
