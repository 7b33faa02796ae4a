import { onAbort } from "../../common/abort.ts";
import { KirkeError } from "../../common/error.ts";
import type { ConnectorContext, WriteResult } from "../../connectors/connector.ts";
import { isDatabase, isLocal } from "../../connectors/location.ts";
import type { Counts, WriteCounts } from "../../graph/io-options.ts";
import { errorPolicy } from "../../graph/task-options.ts";
import type { Job } from "../job.ts";
import type { Result } from "../result.ts";
import { withAttempts } from "../scheduler/attempts.ts";
import { CommitProtocol, type Target, unknownOutcome } from "./commit-protocol.ts";
import { rejectRows } from "./context.ts";
import { connectorPolicy } from "./read.ts";

function totals({ written }: WriteResult): WriteCounts {
  const countsOf = ({ rows, inserted, updated, deleted, duplicates }: Counts): Counts =>
    Object.fromEntries(
      Object.entries({ rows, inserted, updated, deleted, duplicates }).filter(([, count]) => count !== undefined),
    ) as unknown as Counts;
  const sum: Record<string, number> = { rows: 0 };
  for (const part of written)
    for (const [name, count] of Object.entries(countsOf(part))) sum[name] = (sum[name] ?? 0) + count;
  const tables = Object.fromEntries(written.map((part) => [part.table ?? part.target, countsOf(part)]));
  return { ...(sum as unknown as Counts), ...(written.length > 1 && { tables }) };
}

/** Gives each attempt its way to set rows aside. A retry meets the same rows again, and they count once. */
function rejectsOfAttempts(job: Job): () => ConnectorContext["reject"] {
  const { options } = job.context;
  // `once` has taken every row as sent, so such a write stays all or nothing.
  if (!errorPolicy(options).skips || options.once) return () => undefined;
  let reported = 0;
  return () => {
    let met = 0;
    return (rejects) => {
      const fresh = rejects.filter(() => ++met > reported);
      reported += fresh.length;
      return rejectRows(job, fresh);
    };
  };
}

/**
 * Applies a change so that it happens once: each commit is noted first, and one whose outcome was lost is looked into.
 * `accumulates` says that doing it twice would not give the same as doing it once.
 */
export async function commit(
  job: Job,
  target: Target,
  accumulates: boolean,
  apply: (io: ConnectorContext) => Promise<WriteResult>,
): Promise<Result> {
  const { context } = job;
  const { location, options } = target;
  const { checkpoint } = context;
  const rejecter = rejectsOfAttempts(job);
  context.run.uses({ task: context.node.name, use: "write", location, options });
  const protocol = new CommitProtocol(target, checkpoint.earlier?.commit, checkpoint.noteCommit);
  // The run may be stopping, but the target must still be asked and tidied.
  const patient = (): ConnectorContext => {
    const stopping = new AbortController();
    onAbort(context.signal, () => stopping.abort(), 3000);
    // A file cannot fail to answer, but its turn comes only after the run's other writes to it, however long they take.
    return context.io(AbortSignal.any([stopping.signal, ...(isLocal(location) ? [] : [AbortSignal.timeout(15_000)])]));
  };

  const found = (): WriteResult => {
    if (options.returning) {
      throw new KirkeError("io", "the write has committed, but the rows that it returned were lost", {
        hint: "Read them from the table in another task, and remove `returning`.",
      });
    }
    context.notice(
      `the write to ${location.label} had committed when contact was lost, so it is not repeated and its counts are unknown`,
    );
    return { written: [] };
  };

  const attempt = async (signal: AbortSignal): Promise<WriteResult> => {
    const beforeCommit = async (token?: unknown): Promise<void> => {
      await protocol.begin(token, accumulates);
      signal.throwIfAborted();
    };
    const io = context.io(signal, { beforeCommit, reject: rejecter() });
    const earlier = protocol.commit;
    // A replace or a merge is simply done again. A table with no mode would refuse its own rows.
    if (earlier && !earlier.accumulates && !(isDatabase(location) && options.mode === undefined))
      protocol.commit = undefined;
    else if (earlier) {
      const happened = await protocol.resolve(io);
      if (happened) return found();
      // A target that gives no token leaves out by itself what it has delivered.
      if (happened === undefined && earlier.accumulates && earlier.receipt !== undefined)
        throw unknownOutcome(location);
    }
    const result = await apply(io);
    if (!context.run.dryRun && result.written.length > 0) await protocol.confirm(patient(), accumulates);
    return result;
  };
  let outcome: WriteResult;
  try {
    outcome = await withAttempts(connectorPolicy(context, location), attempt);
  } catch (error) {
    if (!protocol.commit) await checkpoint.noteCommit(undefined);
    if (!protocol.commit || !(await protocol.resolve(patient()).catch(() => undefined))) throw error;
    outcome = found();
  }
  const { written, returned } = outcome;
  if (returned)
    return { kind: "table", table: await context.stagingFor(new AbortController().signal).stage(returned), written };
  return { kind: "value", value: totals(outcome), written };
}
