import { availableParallelism } from "node:os";
import { KirkeError } from "../../../common/error.ts";
import { withSession } from "../engines/open.ts";
import { commitWrite } from "../engines/session.ts";
import type { Input } from "../schema/model.ts";
import type { Job } from "../write/table-write.ts";

/** How a copy's large tables can be read side by side. */
export interface Lanes {
  suits(input: Input): boolean;
  /** Lends the table as another connection to the same snapshot reads it, if the source allows one. */
  withInput(input: Input, signal: AbortSignal, use: (input: Input) => Promise<void>): Promise<void>;
}

const MOST = 4;

/**
 * Builds new tables at the same time, each on a connection of its own and under a working name. The write's own
 * transaction then takes them over, so that they still appear together or not at all. It gives the jobs that it did:
 * a server with no connections to spare leaves the rest to the caller.
 */
export async function buildInLanes(
  jobs: readonly Job[],
  lanes: Lanes,
  build: (job: Job) => Promise<void>,
): Promise<Job[]> {
  const waiting = jobs.filter(
    ({ session, input, target }) => session.editor.workTables?.suits(target, input) && lanes.suits(input),
  );
  if (waiting.length < 2 || waiting[0]!.session.io.dryRun) return [];
  waiting.sort((a, b) => b.input.like!.estimate! - a.input.like!.estimate!);
  const { session } = waiting[0]!;
  const stop = new AbortController();
  const signal = AbortSignal.any([session.io.signal, stop.signal]);
  const io = { ...session.io, signal, beforeCommit: async () => {} };
  const built: Job[] = [];
  const lane = async (): Promise<void> => {
    for (let job = waiting.shift(); job; job = waiting.shift()) {
      const own = { ...job, building: session.editor.workTables!.reserve(job.target) };
      let begun = false;
      try {
        await lanes.withInput(job.input, signal, (input) =>
          withSession(session.location, session.intent, io, async (side) => {
            begun = true;
            await build(Object.assign(own, { session: side, input }));
            await commitWrite(side);
          }),
        );
      } catch (error) {
        if (begun || !(error instanceof KirkeError)) stop.abort(error);
        return;
      }
      built.push(Object.assign(job, { def: own.def, filled: own.filled }));
    }
  };
  await Promise.all(Array.from({ length: Math.min(MOST, Math.max(2, availableParallelism())) }, lane));
  signal.throwIfAborted();
  for (const { def, target } of built) {
    await session.editor.workTables!.nameParts(def!);
    def!.sql = await session.editor.workTables!.adopt(def!, target);
  }
  return built;
}
