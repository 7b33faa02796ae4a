import { setImmediate as turn } from "node:timers/promises";
import { readSelection } from "../../read/read-table.ts";
import { columnOf, type Input, type TableDef } from "../../schema/model.ts";
import { explaining, namesOf } from "../../schema/names.ts";
import { withSession } from "../open.ts";
import type { SqliteSession } from "./session.ts";

const STEP = 100_000;

/**
 * Copies tables to a private file with no column types, from which another SQLite file can take each value just as it
 * was stored. The source is then free for other tasks.
 */
export async function setAside(session: SqliteSession, tables: readonly TableDef[], whole: boolean): Promise<Input[]> {
  const { io, location } = session;
  const file = io.staging.tempPath(".sqlite");
  const encoding = session.rows("pragma encoding")[0]![0];
  session.exec(`pragma query_only = off; attach ${session.literal(file)} as kirke_aside`);
  const inputs: Input[] = [];
  for (const [at, def] of tables.entries()) {
    const [copy, list] = [`t${at}`, session.list(namesOf(def.columns))];
    await explaining(`cannot read "${def.name}" from ${location.label}`, async () => {
      await session.run(`create table kirke_aside.${copy} (${list})`);
      await session.run(`insert into kirke_aside.${copy} select ${list} from main.${def.sql}`);
    });
    await turn();
    let rows: ReturnType<Input["table"]> | undefined;
    const read = (): ReturnType<Input["table"]> =>
      withSession({ ...location, address: file }, { use: "read", encoding: session.intent.encoding }, io, (own) =>
        readSelection(own, { table: { ...def, sql: copy } }, whole ? def.name : undefined),
      );
    // Files can be attached to each other only if their text is in one encoding.
    const stream =
      encoding === "UTF-8" && !session.intent.encoding
        ? { engine: "sqlite" as const, columns: def.columns.map(columnOf), file, table: copy }
        : undefined;
    inputs.push({ name: def.name, like: def, stream, table: () => (rows ??= read()) });
  }
  await session.patiently("commit");
  return inputs;
}

/** Inserts the rows of a table that was set aside, in steps between which an abort can come. */
export async function loadSetAside(
  session: SqliteSession,
  { file, table }: { file: string; table: string },
  names: readonly string[],
  insert: (select: string) => string,
  onRows: (rows: number) => void,
): Promise<number> {
  if (session.rows("select 1 from pragma_database_list where name = 'kirke_aside'").length === 0) {
    session.exec(`attach ${session.literal(file)} as kirke_aside`);
  }
  const total = await session.count(`kirke_aside.${table}`);
  let stored = 0;
  for (let done = 0; done < total; done += STEP) {
    stored += await session.run(
      insert(`select ${session.list(names)} from kirke_aside.${table} where _rowid_ > ${done} limit ${STEP}`),
    );
    onRows(Math.min(total, done + STEP));
    await turn();
  }
  session.skippedRows = total - stored;
  return stored;
}
