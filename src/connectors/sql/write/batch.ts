import { KirkeError } from "../../../common/error.ts";
import { allRows } from "../../../staging/read-rows.ts";
import { ORDINAL } from "../engines/contract/bulk.ts";
import { countRows } from "../engines/contract/driver.ts";
import { joinSql } from "../schema/foreign-keys.ts";
import { type ColumnDef, hasIndexOn, primaryKeyOf, type TableDef } from "../schema/model.ts";
import { namesOf } from "../schema/names.ts";
import { keysOf, refuseEqualKeys, respelledColumns } from "./batch-update.ts";
import type { Job } from "./table-write.ts";

// A merge, a dry run and `returning` first load the rows into a temporary table, and do the rest in the server.

const SAMPLES = 5;
let serial = 0;

export interface Batch {
  /** The rows, with `ORDINAL`, as something that can follow FROM once in a statement. */
  from: string;
  columns: ColumnDef[];
  key: readonly string[];
  rows: number;
}

/** Loads a temporary table. In a merge, the last row of each key is the one that counts. */
export async function loadBatch(
  job: Job,
  columns: ColumnDef[],
  key: readonly string[],
  send: (into: string, fresh: boolean) => Promise<number>,
): Promise<Batch> {
  const { session, written } = job;
  const name = `kirke_batch_${++serial}`;
  const list = columns.map(({ name, type }) => ({ name, type, required: key.includes(name) }));
  await session.bulk.createBatch(name, list).catch((error) => {
    if (error instanceof KirkeError && /denied/.test(error.message))
      Object.assign(error, { hint: "A merge, a dry run and `returning` need the right to create temporary tables." });
    throw error;
  });
  written.rows = await send(name, false);
  if (key.length === 0) return { from: name, columns, key, rows: written.rows };
  await session.bulk.prepareBatch(name, key, job.def !== undefined && hasIndexOn(job.def, key));
  const keys = session.dialect.list(key);
  const rows = await countRows(session.driver, `(select distinct ${keys} from ${keysOf(job, name, key)}) as k`);
  written.duplicates = written.rows - rows;
  // A table that is being made has the batch's own columns.
  const def = job.def ?? { ...job.target, columns, indexes: [], extras: [] };
  if (written.duplicates > 0) await refuseEqualKeys({ ...job, def }, name, key);
  return { from: rows < written.rows ? await session.bulk.lastRows(name, key) : name, columns, key, rows };
}

/** Joins conditions as a balanced tree, since SQLite limits the depth of an expression to 1,000. */
function anyOf(conditions: readonly string[]): string {
  if (conditions.length <= 50) return conditions.join(" or ");
  const half = conditions.length >> 1;
  return `(${anyOf(conditions.slice(0, half))}) or (${anyOf(conditions.slice(half))})`;
}

async function sample(job: Job, kind: keyof Job["preview"]["samples"], query: string): Promise<void> {
  const { session, preview, written } = job;
  if (!written[kind]) return;
  const { staging } = session.io;
  const table = await session.bulk.read({ query: `${query} limit ${SAMPLES}`, params: [] }, job.part);
  preview.samples[kind] = await allRows(staging, await staging.stage(table));
}

export async function previewClear(job: Job, table: TableDef): Promise<void> {
  job.written.deleted = await countRows(job.session.driver, table.sql);
  await sample(job, "deleted", `select * from ${table.sql}`);
}

const matching = ({ session }: Job, key: readonly string[]): string =>
  key.map((name) => `t.${session.dialect.quote(name)} = s.${session.dialect.quote(name)}`).join(" and ");

/** Refuses an update that the database would pass on to the rows of another table. */
async function refuseCascades(
  job: Job,
  table: TableDef,
  batch: Batch,
  differs: (name: string) => string,
): Promise<void> {
  const { session } = job;
  for (const key of job.inbound) {
    const changing = key.parentColumns.filter((name) => job.filled.includes(name) && !batch.key.includes(name));
    if (changing.length === 0 || ["no action", "restrict"].includes(key.onUpdate)) continue;
    const reached = await countRows(
      session.driver,
      `${batch.from} as s join ${table.sql} as t on ${matching(job, batch.key)}
       join ${key.table.sql} as c on ${joinSql(session, key, "t")} where ${anyOf(changing.map(differs))}`,
    );
    if (reached === 0) continue;
    throw new KirkeError("data", `changing "${changing[0]}" would change ${reached} rows of "${key.table.name}" too`, {
      column: changing[0],
      hint: "Leave that column out of the rows, or make the change with execute().",
    });
  }
}

/** A dry run inserts nothing, so it looks for the clashes that the real one would meet. */
async function refuseClashes(job: Job, table: TableDef, { from }: Batch): Promise<void> {
  const { session } = job;
  for (const { kind, columns } of table.indexes) {
    if (kind === "plain" || !columns.every((name) => job.filled.includes(name))) continue;
    const list = session.dialect.list(columns, "s.");
    const present = columns.map((name) => `s.${session.dialect.quote(name)} is not null`).join(" and ");
    const queries = [`select ${list} from ${from} as s where ${present} group by ${list} having count(*) > 1`];
    if (job.mode === "append" && !job.isNew) {
      queries.push(`select ${list} from ${from} as s join ${table.sql} as t on ${matching(job, columns)}`);
    }
    for (const query of queries) {
      const [clash] = await session.driver.texts(`${query} limit 1`);
      if (clash) throw new KirkeError("data", `(${columns.join(", ")})=(${clash.join(", ")}) would be there twice`);
    }
  }
}

/** Moves a batch into its table: the rows that differ are updated and the rest inserted. A dry run only counts them. */
export async function applyBatch(job: Job, table: TableDef, batch: Batch): Promise<void> {
  const { session, written, options } = job;
  const { dryRun } = session.io;
  const { from, key } = batch;
  const names = namesOf(batch.columns);
  const select = `select ${session.dialect.list(names, "s.")} from`;
  const inOrder = `order by s.${ORDINAL}`;
  let fresh = `${from} as s`;
  /** The rows that the statements would change if no trigger skipped any. They are counted only if one could. */
  let due = 0;
  const countDue = async (rows: string): Promise<void> => {
    if (job.triggers) due += await countRows(session.driver, rows);
  };
  if (key.length > 0) written.updated = 0;
  if (key.length > 0 && !job.isNew) {
    const on = matching(job, key);
    const differs = (name: string): string => {
      const [column, quoted] = [table.columns.find((other) => other.name === name), session.dialect.quote(name)];
      return column ? session.dialect.differs(`t.${quoted}`, `s.${quoted}`, column.type) : `s.${quoted} is not null`;
    };
    const matched = `${from} as s join ${table.sql} as t on ${on}`;
    const respelled = await respelledColumns(job, table, key, matched);
    const others = names.filter((name) => !key.includes(name) || respelled.includes(name));
    const where = anyOf(others.map(differs));
    await refuseCascades(job, table, batch, differs);
    if (others.length > 0 && dryRun) {
      const changed = `${matched} where ${where}`;
      written.updated = await countRows(session.driver, changed);
      await sample(job, "updated", `${select} ${changed} ${inOrder}`);
    } else if (others.length > 0) {
      await countDue(`${matched} where ${where}`);
      written.updated = await session.driver.run(session.dialect.updateSql(table.sql, from, others, on, where));
    }
    fresh = session.dialect.unmatchedSql(from, table.sql, on, key[0]!);
  }
  if (dryRun) {
    if (key.length === 0) await refuseClashes(job, table, batch);
    written.inserted = await countRows(session.driver, fresh);
    return sample(job, "inserted", `${select} ${fresh} ${inOrder}`);
  }
  await countDue(fresh);
  const insert = session.dialect.insertSql(table.sql, names, `${select} ${fresh} ${inOrder}`);
  const known = key.length > 0 ? key : primaryKeyOf(table);
  const on = known?.every((name) => names.includes(name)) ? matching(job, known) : undefined;
  const unnumbered =
    options.returning &&
    key.length === 0 &&
    (!on || (await countRows(session.driver, `${from} as s where s.${session.dialect.quote(known![0]!)} is null`)) > 0);
  if (!unnumbered) {
    // MySQL refuses an INSERT that lacks a required column even if it has no rows, as when a merge only updates.
    const partial = key.length > 0 && table.columns.some(({ name, required }) => required && !names.includes(name));
    written.inserted = partial && (await countRows(session.driver, fresh)) === 0 ? 0 : await session.driver.run(insert);
    job.stored = `from ${from} as s join ${table.sql} as t on ${on} ${inOrder}`;
  } else {
    const keyed = on && `exists (select 1 from ${from} as s where ${on})`;
    ({ count: written.inserted, stored: job.stored } = await session.bulk.insertTracked(table, insert, keyed));
  }
  // A key that is not unique in the table can match more rows than were sent.
  if (job.triggers) job.skipped = Math.min(batch.rows, Math.max(0, due - written.inserted - (written.updated ?? 0)));
}
