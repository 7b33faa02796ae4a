import { KirkeError } from "../../../common/error.ts";
import { withFailpoints } from "../../../common/failpoint.ts";
import { withSession } from "../engines/open.ts";
import type { Session } from "../engines/session.ts";
import { nameReserver, type ReserveName } from "../schema/index-names.ts";
import type { Extra, ForeignKey } from "../schema/model.ts";
import { explaining, named, namesOf } from "../schema/names.ts";
import { finalKeys } from "../write/carry-keys.ts";
import { writeNewTable } from "../write/new-table.ts";
import { onTable, reportDone, type TableWrite } from "../write/table-write.ts";
import type { SourceDatabase } from "../write/write-tables.ts";
import { noticeLost, noticeObjects } from "./not-carried.ts";
import { type Build, buildInParallel } from "./parallel-load.ts";

/** The tables, keys or other objects that one transaction makes, where all would be too many. */
const BATCH = 50;

/** A table that numbers its rows must go on where the source does, so a sequence that cannot be read stops a copy. */
function refuseUnknownCounters(writes: readonly TableWrite[]): void {
  for (const { session, input, def, wholeDatabase } of writes) {
    for (const { name, identity } of input.like?.columns ?? []) {
      if (!identity?.unreadable || (def && !named(def.columns, name)?.identity)) continue;
      const cause = `this user may not read the sequence ${identity.sequence}`;
      if (def && !wholeDatabase) session.io.notice(`not carried: the next "${name}" of "${input.name}" (${cause})`);
      else {
        throw new KirkeError("usage", `cannot read the next "${name}" of "${input.name}": ${cause}`, {
          hint: "In the source, run GRANT SELECT ON ALL SEQUENCES IN SCHEMA … TO this user. A query reads the rows alone.",
        });
      }
    }
  }
}

/** Lists the source's extensions that the target lacks. */
async function listMissing(session: Session, extensions: readonly Extra[]): Promise<void> {
  if (extensions.length === 0) return;
  const [found] = await session.driver.texts(`select ${extensions.map(({ present }) => `exists (${present})`)}`);
  const missing = extensions.filter((_, at) => found![at] !== "t");
  noticeObjects(session.io, missing);
}

/** A server with no connection to spare leaves all the work to the write's own transaction. */
const canConnect = ({ location, intent, io }: Session): Promise<boolean> =>
  withSession(location, intent, io, async () => true).catch((error) =>
    io.signal.aborted ? Promise.reject(error) : false,
  );

/** Does the work for each item on a second connection, which commits after each batch. */
async function inBatches<T>(
  { location, intent, io }: Session,
  items: readonly T[],
  work: (side: Session, item: T) => Promise<unknown>,
): Promise<void> {
  for (let at = 0; at < items.length; at += BATCH) {
    await withSession(location, intent, io, async (side) => {
      for (const item of items.slice(at, at + BATCH)) await work(side, item);
      await withFailpoints("batch.commit", () => side.driver.commit());
    });
  }
}

/**
 * Builds tables and their foreign keys under working names, a few to a transaction. The write's own transaction only
 * renames them, so they still appear together or not at all. Partitions name their parent, so those are made in place.
 */
async function buildInBatches(
  session: Session,
  fresh: readonly TableWrite[],
  build: Build,
  reserveName: ReserveName,
): Promise<ForeignKey[]> {
  const apart = new Set(fresh.filter(({ input }) => !input.like?.native?.partitions));
  await inBatches(session, [...apart], async (side, write) => {
    await build(write, side);
    if (write.def) await side.editor.workTables!.nameParts(write.def);
  });
  for (const write of fresh) if (!apart.has(write)) await build(write);
  const built = new Set([...apart].map(({ target }) => target.name));
  const { early = [], late = [] } = Object.groupBy(await finalKeys(fresh, reserveName), ({ table, parent }) =>
    built.has(table.name) && built.has(parent.name) ? "early" : "late",
  );
  await explaining(`cannot write to ${session.location.label}`, async () => {
    await inBatches(session, early, async (side, key) => {
      const plan = { create: [key], suspend: [], all: [key] };
      const add = await side.editor.holdKeys(plan, async (_, sql) => void (await side.driver.run(sql)));
      await add();
    });
    await withFailpoints("batch.adopt", async () => {
      for (const { def, target } of apart) if (def) def.sql = await session.editor.workTables!.adopt(def, target);
    });
  });
  return late;
}

/** Makes and loads a write's new tables, after the objects that they need, and gives the foreign keys that they still lack. */
export async function buildTables(writes: readonly TableWrite[], { whole }: SourceDatabase): Promise<ForeignKey[]> {
  const { session } = writes[0]!;
  const [{ io }, { workTables }] = [session, session.editor];
  const fresh = writes.filter(({ isNew }) => isNew);
  const reserveName = nameReserver(session, namesOf(writes.map(({ target }) => target)));
  const build: Build = async (write, side, input = write.input) => {
    const own = { ...write, input, session: side ?? session };
    await onTable(write, () => writeNewTable(own, reserveName, side && workTables!.reserve(write.target)));
    Object.assign(write, { def: own.def, stored: own.stored });
    reportDone(write);
  };
  refuseUnknownCounters(writes);
  await listMissing(session, whole?.objects.filter(({ present }) => present) ?? []);
  const objects = whole?.objects.filter(({ present }) => !present && !io.dryRun) ?? [];
  let keys: ForeignKey[];
  if (!io.dryRun && workTables?.needed(fresh.map(({ input }) => input)) && (await canConnect(session))) {
    await inBatches(session, objects, (side, { sql }) => side.editor.createObject(sql!.join("")));
    keys = await buildInBatches(session, fresh, build, reserveName);
  } else {
    for (const { sql, update } of objects) {
      if (fresh.length > 0) await session.editor.createObject(sql!.join(""));
      else if (update) await session.editor.createObject(update);
    }
    const built = whole?.parallel ? await buildInParallel(session, fresh, whole.parallel, build) : [];
    for (const write of fresh) if (!built.includes(write)) await build(write);
    keys = await finalKeys(fresh, reserveName);
  }
  noticeLost(io, fresh);
  return keys;
}
