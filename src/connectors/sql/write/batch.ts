import { KirkeError } from "../../../common/error.ts";
import { ORDINAL } from "../engines/contract/bulk.ts";
import { countRows } from "../engines/contract/driver.ts";
import type { Session } from "../engines/session.ts";
import type { PendingRows } from "../modes/mode.ts";
import { type ColumnDef, hasIndexOn, primaryKeyOf, type TableDef } from "../schema/model.ts";
import { namesOf, quoted } from "../schema/names.ts";
import { previewRows, type TableWrite } from "./table-write.ts";

/** A write's rows in a temporary table, from which the server itself moves them. In SQL they are `s`, and the table is `t`. */
export interface Batch extends Omit<PendingRows, "send"> {
  table: TableDef;
  /** The rows, with `ORDINAL`, as something that can follow FROM once in a statement. */
  from: string;
  /** The key's columns in which the table may take different texts for equal, as one that ignores case does. */
  inexact: readonly ColumnDef[];
}

export const IN_ORDER: string = `order by s.${ORDINAL}`;

let serial = 0;

export const matchSql = ({ dialect }: Session, key: readonly string[]): string =>
  key.map((name) => `t.${dialect.quote(name)} = s.${dialect.quote(name)}`).join(" and ");

/** A batch's keys, as what follows FROM. A batch table may lack the table's collations, which the union gives them. */
function keysSql({ session: { capabilities, dialect }, isNew }: TableWrite, batch: Batch): string {
  const { table, from, key, inexact } = batch;
  if (isNew || capabilities.describesCollations || inexact.length === 0) return from;
  const names = namesOf(table.columns);
  const list = key.map((name) => `${names.includes(name) ? dialect.quote(name) : "null"} as ${dialect.quote(name)}`);
  return `(select ${list.join(", ")} from ${table.sql} where 1 = 0 union all select ${dialect.list(key)} from ${from}) as u`;
}

/** Refuses a batch with keys that differ, and that the table takes for one. */
async function refuseEqualKeys(write: TableWrite, batch: Batch): Promise<void> {
  const { dialect, driver } = write.session;
  for (const { name } of batch.inexact) {
    const text = dialect.exactText(dialect.quote(name));
    const pairs = await driver.texts(`select min(${text}), max(${text}) from ${keysSql(write, batch)}
      group by ${dialect.list(batch.key)} having min(${text}) <> max(${text}) order by 1 limit 5`);
    if (pairs.length === 0) continue;
    const listed = pairs.map((pair) => pair.map((value) => JSON.stringify(value)).join(" and ")).join("; ");
    throw new KirkeError("data", `the rows have different keys that its column "${name}" takes for one: ${listed}`, {
      column: name,
      hint: "Give the column a type or collation that compares text exactly, or spell each key one way in the rows.",
    });
  }
}

/** Loads a temporary table. Where the rows have a key, the last row of each is the one that counts. */
export async function loadBatch(write: TableWrite, table: TableDef, { send, ...rows }: PendingRows): Promise<Batch> {
  const { session, written } = write;
  const { bulk, dialect, driver, types, io } = session;
  const { key } = rows;
  const from = `kirke_batch_${++serial}`;
  const columns = rows.columns.map(({ name, type }) => ({ name, type, required: key.includes(name) }));
  await bulk.createBatch(from, columns).catch((error) => {
    if (error instanceof KirkeError && /denied/.test(error.message))
      Object.assign(error, { hint: "A merge, a dry run and `returning` need the right to create temporary tables." });
    throw error;
  });
  written.rows = (await send(from, false)).stored;
  write.skipped = 0;
  const inexact = table.columns.filter((column) => key.includes(column.name) && !types.comparesExactly(column));
  const batch = { ...rows, table, from, inexact };
  if (key.length === 0) return batch;
  const unindexed = !write.isNew && !hasIndexOn(table, key);
  if (unindexed) io.notice(`"${table.name}" has no index on ${quoted(key)}, so each merge reads the whole table`);
  await bulk.prepareBatch(from, key, !write.isNew && !unindexed);
  const distinct = await countRows(driver, `(select distinct ${dialect.list(key)} from ${keysSql(write, batch)}) as k`);
  written.duplicates = written.rows - distinct;
  if (written.duplicates === 0) return batch;
  await refuseEqualKeys(write, batch);
  return { ...batch, from: await bulk.lastRows(from, key) };
}

/** A dry run inserts nothing, so it looks for the rows that a unique key would refuse. */
export async function refuseDuplicates({ session, mode, isNew }: TableWrite, batch: Batch): Promise<void> {
  const { table, from } = batch;
  for (const { kind, columns } of table.indexes) {
    if (kind === "plain" || !columns.every((name) => namesOf(batch.columns).includes(name))) continue;
    const list = session.dialect.list(columns, "s.");
    const present = columns.map((name) => `s.${session.dialect.quote(name)} is not null`).join(" and ");
    const conditions = [`where ${present} group by ${list} having count(*) > 1`];
    if (!isNew && !mode.clear) conditions.push(`join ${table.sql} as t on ${matchSql(session, columns)}`);
    for (const condition of conditions) {
      const [twice] = await session.driver.texts(`select ${list} from ${from} as s ${condition} limit 1`);
      if (twice) throw new KirkeError("data", `(${columns.join(", ")})=(${twice.join(", ")}) would be there twice`);
    }
  }
}

/** Inserts a batch's rows, less those whose key the table has. A dry run only counts them. */
export async function insertBatch(write: TableWrite, { table, from, key, columns, omitted }: Batch): Promise<void> {
  const { session, written, options } = write;
  const { bulk, dialect, driver, io } = session;
  const [names, all, keyed] = [namesOf(columns), `${from} as s`, key.length > 0];
  const rows = keyed && !write.isNew ? dialect.unmatchedSql(from, table.sql, matchSql(session, key), key[0]!) : all;
  if (io.dryRun) return previewRows(write, "inserted", dialect.list(names, "s."), rows, IN_ORDER);
  // A server may refuse an INSERT that lacks a required column even if it has no rows, as when a merge only updates.
  const partial = keyed && omitted.some(({ required }) => required);
  const due = write.triggers || partial ? await countRows(driver, rows) : undefined;
  const insert = dialect.insertSql(table.sql, names, `select ${dialect.list(names, "s.")} from ${rows} ${IN_ORDER}`);
  const known = keyed ? key : primaryKeyOf(table);
  const on = known?.every((name) => names.includes(name)) ? matchSql(session, known) : undefined;
  const lacksKeys = async (): Promise<boolean> =>
    !on || (await countRows(driver, `${all} where s.${dialect.quote(known![0]!)} is null`)) > 0;
  if (options.returning && !keyed && (await lacksKeys())) {
    const tracked = await bulk.insertTracked(table, insert, on && `exists (select 1 from ${all} where ${on})`);
    [written.inserted, write.stored] = [tracked.count, tracked.stored];
  } else {
    written.inserted = partial && due === 0 ? 0 : await bulk.insert(table, insert);
    write.stored = `from ${all} join ${table.sql} as t on ${on} ${IN_ORDER}`;
  }
  if (write.triggers) countSkipped(write, due! - written.inserted);
}

/** Takes rows that a trigger skipped off the count. A key that is not unique in the table can match more than were sent. */
export function countSkipped(write: TableWrite, rows: number): void {
  const { written } = write;
  const skipped = Math.max(0, Math.min(rows, written.rows - (written.duplicates ?? 0)));
  written.rows -= skipped;
  write.skipped += skipped;
}
