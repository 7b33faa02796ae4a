import type { CarriedKeys } from "./carried-keys.ts";
import type { Job } from "./job.ts";
import { buildInLanes } from "./lanes.ts";
import type { ForeignKey } from "./model.ts";
import type { Session } from "./session.ts";
import type { Plan } from "./write-tables.ts";

/** Makes and loads a write's new tables, and gives the foreign keys that they still lack. */
export async function buildTables(
  session: Session,
  { fresh }: { fresh: readonly Job[]; old: readonly Job[] },
  { objects = [], lanes }: Plan,
  carried: CarriedKeys,
  build: (job: Job) => Promise<void>,
): Promise<ForeignKey[]> {
  for (const { sql } of fresh.length > 0 && !session.io.dryRun ? objects : []) await session.createObject(sql!(""));
  const built = lanes ? await buildInLanes(fresh, lanes, build) : [];
  for (const job of fresh) if (!built.includes(job)) await build(job);
  return carried.finish();
}
