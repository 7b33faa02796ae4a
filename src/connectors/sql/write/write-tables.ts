import { KirkeError } from "../../../common/error.ts";
import { suggest } from "../../../common/suggest.ts";
import type { WriteRequest } from "../../../formats/contract.ts";
import type { Table } from "../../../staging/table.ts";
import { emptyTable } from "../../../staging/table-writer.ts";
import type { WriteResult } from "../../connector.ts";
import { buildTables } from "../copy/build-tables.ts";
import type { Lanes } from "../copy/parallel-load.ts";
import { commitWrite, type Session } from "../engines/session.ts";
import { parentsFirst } from "../schema/foreign-keys.ts";
import { type ColumnDef, columnOf, type Extra, type ForeignKey, type Input, type TableDef } from "../schema/model.ts";
import { explaining, named, namesOf, quotedFew } from "../schema/names.ts";
import { previewClear } from "./batch.ts";
import { CarriedKeys } from "./carry-keys.ts";
import { assignConversions } from "./convert-option.ts";
import { addColumns, writeExisting } from "./existing-table.ts";
import { writeNew } from "./new-table.ts";
import { change, type Job } from "./table-write.ts";
import { allowTriggers, reportSkipped, reportUndeleted, triggerSwitch } from "./triggers.ts";

async function planJobs(
  session: Session,
  inputs: readonly Input[],
  options: WriteRequest,
  several: boolean,
): Promise<Job[]> {
  const wanted = inputs.map(({ name, like }) =>
    session.dialect.newTable(name, like?.name === name ? like.schema : undefined),
  );
  await session.editor.lock(namesOf(wanted));
  const tables = await session.catalog.tables();
  const fold = (name: string): string => (session.capabilities.foldsCase ? name.toLowerCase() : name);
  const byName = new Map(tables.map((table) => [fold(table.name), table]));
  const found = inputs.map(({ name }, at) => byName.get(fold(name)) ?? byName.get(fold(wanted[at]!.name)));
  const defs = new Map(
    (await session.catalog.describe(found.filter((table) => table !== undefined))).map((def) => [def.name, def]),
  );
  const seen = new Set<string>();
  return inputs.map((input, at) => {
    const def = found[at] && defs.get(found[at].name);
    const target = def ?? wanted[at]!;
    if (seen.has(fold(target.name)))
      throw new KirkeError("usage", `two tables would both be "${target.name}" in the target`);
    seen.add(fold(target.name));
    if (!def && !input.name.endsWith(target.name)) {
      session.io.notice(`"${input.name}" is too long a name for the target, and became "${target.name}"`);
    }
    const preview = { statements: [], samples: {} };
    const written = { target: `${session.location.label} ${target.name}`, table: target.name, rows: 0, inserted: 0 };
    const part = several ? input.name : undefined;
    return {
      session,
      options,
      input,
      target,
      def,
      isNew: !def,
      mode: options.mode ?? "append",
      inbound: [],
      part,
      written,
      preview,
      filled: [],
    };
  });
}

async function refuseUnsafe(session: Session, defs: readonly TableDef[], { mode }: WriteRequest): Promise<void> {
  const full: string[] = [];
  for (const { name, sql, unsafe, kind } of defs) {
    if (kind === "view" || unsafe)
      throw new KirkeError("usage", `cannot write to "${name}": ${unsafe ?? "it is a view"}`);
    if (!mode && (await session.driver.texts(`select 1 from ${sql} limit 1`)).length > 0) full.push(name);
  }
  if (full.length === 0) return;
  const which = `${quotedFew(full)} already ${full.length === 1 ? "has" : "have"}`;
  throw new KirkeError("usage", `cannot write to ${session.location.label}: ${which} rows`, {
    hint: 'Say what to do with them: mode "replace", "append", or "merge" with a key.',
  });
}

async function returnedRows({ session, def, stored, options, input }: Job): Promise<Table> {
  if (!def) return emptyTable();
  const wanted = options.returning === true ? namesOf(def.columns) : (options.returning as readonly string[]);
  const columns = wanted.map((name) => {
    const column = named(def.columns, name);
    if (column) return column;
    throw new KirkeError("usage", `"${input.name}" has no column "${name}" to return`, {
      hint: suggest(name, namesOf(def.columns)),
    });
  });
  if (!stored || session.io.dryRun) return emptyTable(columns.map(columnOf));
  const query = `select ${session.dialect.list(namesOf(columns), "t.")} ${stored}`;
  return session.io.staging.stage(await session.bulk.read({ query, params: [] }));
}

/** Which of the target's own foreign keys cannot stay in force while the tables are loaded in this order. */
async function keysToSuspend(
  session: Session,
  keys: readonly ForeignKey[],
  order: readonly string[],
  replacing: boolean,
): Promise<ForeignKey[]> {
  const suspend: ForeignKey[] = [];
  const place = new Map(order.map((name, at) => [name, at]));
  for (const key of keys) {
    const [child, parent] = [place.get(key.table.name), place.get(key.parent.name)];
    if (parent === undefined) continue;
    const backward =
      child !== undefined && (child < parent || (child === parent && !session.capabilities.checksKeysPerStatement));
    const stranded =
      child === undefined &&
      replacing &&
      (await session.driver.texts(`select 1 from ${key.table.sql} limit 1`)).length > 0;
    if (backward || stranded) suspend.push(key);
  }
  return suspend;
}

export interface Plan {
  /** Set in a whole-database copy: the source's foreign keys, for the tables that are new. */
  sourceKeys?: readonly ForeignKey[];
  /** The source's objects that are made before any table, such as sequences. */
  objects?: readonly Extra[];
  /** The source's tables that the user has asked to leave out. */
  leftOut?: readonly string[];
  lanes?: Lanes;
  /** Called before anything is locked or changed, if these tables of the target are there already. */
  beforeChanging?(target: Session, defs: readonly TableDef[], keys: readonly ForeignKey[]): Promise<void>;
}

/** Writes tables in one transaction, and commits it. The three modes are written here once, for every engine. */
export async function writeTables(
  session: Session,
  inputs: readonly Input[],
  options: WriteRequest,
  plan: Plan = {},
): Promise<WriteResult> {
  const { io, location } = session;
  const several = inputs.length > 1 || plan.sourceKeys !== undefined;
  if (several && options.returning) throw new KirkeError("usage", "returning takes a write of one table");
  const jobs = await planJobs(session, inputs, options, several);
  assignConversions(jobs);
  const defs = jobs.flatMap(({ def }) => def ?? []);
  await refuseUnsafe(session, defs, options);
  const replacing = options.mode === "replace";
  const rekeying = options.mode === "merge" && defs.some(({ indexes }) => indexes.length > 1 || options.key);
  const keys = defs.length > 0 ? await session.catalog.foreignKeys(defs, replacing || rekeying) : [];
  if (defs.length > 0) await plan.beforeChanging?.(session, defs, keys);
  const byName = new Map(jobs.map((job) => [job.target.name, job]));
  const carried = new CarriedKeys(session, jobs, plan.sourceKeys ?? []);
  const order = parentsFirst([...byName.keys()], [...keys, ...carried.candidates]);
  const [fresh, old] = [true, false].map((isNew) =>
    order.map((name) => byName.get(name)!).filter((job) => job.isNew === isNew),
  ) as [Job[], Job[]];
  const on = <T>(job: Job, work: () => Promise<T>): Promise<T> =>
    explaining(`cannot write "${job.target.name}" in ${location.label}`, work);
  const finished = ({ part, written }: Job): void =>
    io.progress({ part, rows: written.rows, done: several || undefined });

  const { targetTriggers = plan.sourceKeys ? "off" : "fire" } = options;
  const triggers = await triggerSwitch(targetTriggers === "off" ? old : []);
  if (targetTriggers === "fire") await allowTriggers(old);
  // With no mode, a second write is refused and not added, so only a resume needs to know of the first.
  if (!io.dryRun && (options.mode === "append" || (!options.mode && io.resumable))) await session.tokens.expect();
  // MySQL commits at each change of the schema, so all of those come before any row of an existing table is touched.
  const build = (job: Job): Promise<void> => on(job, () => writeNew(job, carried)).then(() => finished(job));
  const create = await buildTables(session, { fresh, old }, plan, carried, build);
  const pretended = new Map<Job, ColumnDef[]>();
  for (const job of options.addColumns ? old : []) pretended.set(job, await on(job, () => addColumns(job)));
  const suspend = io.dryRun ? [] : await keysToSuspend(session, keys, order, replacing);
  const all = io.dryRun ? [] : [...create, ...keys.filter(({ table }) => replacing || byName.has(table.name))];
  const whole = <T>(work: () => Promise<T>): Promise<T> => explaining(`cannot write to ${location.label}`, work);
  await whole(triggers.off);
  const restore = await whole(() =>
    session.editor.holdKeys({ create, suspend, all }, (key, sql) =>
      change(byName.get(key.table.name) ?? jobs[0]!, sql),
    ),
  );

  const emptied = replacing ? old.toReversed() : [];
  if (io.dryRun) for (const job of emptied) await previewClear(job, job.def!);
  else if (emptied.length > 0) {
    const inForce = keys.filter((key) => !suspend.includes(key));
    const counts = await whole(() =>
      session.bulk.clear(
        emptied.map(({ def }) => def!),
        inForce,
        plan.leftOut ?? [],
      ),
    );
    for (const [at, { written }] of emptied.entries()) written.deleted = counts[at];
    for (const job of emptied) await on(job, () => reportUndeleted(job, plan.leftOut ?? []));
  }
  for (const job of old) {
    job.inbound = keys.filter(({ table, parent }) => parent.name === job.target.name && !byName.has(table.name));
    await on(job, () => writeExisting(job, pretended.get(job) ?? []));
    reportSkipped(job);
    finished(job);
  }
  await whole(restore);
  await whole(triggers.on);
  const returned = options.returning ? await returnedRows(jobs[0]!) : undefined;
  if (io.dryRun) return { written: jobs.map(({ written, preview }) => ({ ...written, preview })), returned };
  for (const job of old) {
    const numbered = job.def!.columns.filter(({ name, identity }) => identity && job.filled.includes(name));
    const next = ({ name }: ColumnDef): string | undefined =>
      named(job.input.like?.columns ?? [], name)?.identity?.next;
    await on(job, () =>
      session.editor.advance(
        job.def!,
        numbered.map((column) => ({ ...column, identity: { ...column.identity, next: next(column) } })),
      ),
    );
  }
  await whole(() => commitWrite(session));
  return { written: jobs.map(({ written }) => written), returned };
}
