import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type Delegate, ExecutorError, type OpeningRun } from "../engine/executor.ts";
import { inputResult, type Job } from "../engine/job.ts";
import type { Result } from "../engine/result.ts";
import { messageOf } from "../graph/error.ts";
import { consumersOf } from "../graph/node.ts";
import { isEffect } from "../graph/task.ts";
import { errorPolicy } from "../graph/task-options.ts";
import type { Table } from "../staging/table.ts";
import { unfinishedRun } from "../state/checkpoints.ts";
import { pipelineFolder } from "../state/folder.ts";
import { type Batch, BatchLog, beganLocally } from "./batch-log.ts";
import { type Catalog, catalogOf } from "./catalog.ts";
import type { Dispatcher } from "./dispatcher.ts";
import { Errand, type Piece, type RunContext } from "./errand.ts";
import { Luggage } from "./luggage.ts";
import type { ObjectStore } from "./object-store.ts";
import { placementOf, taskTraits } from "./placement.ts";
import { Shipping } from "./shipping.ts";
import { slicesOf } from "./slices.ts";
import { type EachSpec, Lacking, needsWholeInput, SplitEach } from "./split-each.ts";

type Here = (job: Job) => Promise<Result>;

interface Begun extends RunContext {
  catalog: Catalog;
  shipping: Shipping;
  /** The file that names the run's folder in the store, for as long as the run may be resumed. */
  marker?: string;
}

/** Decides for each task of one run where it goes, and sends it there. */
export class ClusterRun implements Delegate {
  readonly #opening: OpeningRun;
  readonly #dispatcher: Dispatcher;
  readonly #store: ObjectStore;
  #begun: Promise<Begun> | undefined;

  constructor(opening: OpeningRun, dispatcher: Dispatcher, store: ObjectStore) {
    this.#opening = opening;
    this.#dispatcher = dispatcher;
    this.#store = store;
  }

  /** This waits for the first task, since only then is it certain that the last run's checkpoints are this one's. */
  async #begin(lasts: boolean): Promise<Begun> {
    const { pipeline, graph, host, resumes } = this.#opening;
    const marker = lasts ? `${pipelineFolder(host.pipeline)}.cluster` : undefined;
    const earlier = marker && existsSync(marker) ? readFileSync(marker, "utf8") : "";
    const id = randomUUID();
    const folder = /^runs\/[\w-]+$/.test(earlier) ? earlier : `runs/${id}`;
    if (folder === earlier && !resumes) await this.#store.clear(folder);
    if (marker) writeFileSync(marker, folder, { mode: 0o600 });
    const catalog = await catalogOf(pipeline, graph);
    const luggage = new Luggage(this.#store, folder, host.database);
    const run = { id, folder, pipeline: host.pipeline, dryRun: host.dryRun, concurrency: host.concurrency };
    const shipping = new Shipping(catalog, luggage);
    return { dispatcher: this.#dispatcher, luggage, run, workers: new Set(), catalog, shipping, marker };
  }

  async perform(job: Job, here: Here): Promise<Result> {
    const { node, ledger } = job.scope;
    this.#begun ??= this.#begin(ledger.lasts);
    const begun = await this.#begun;
    const task = begun.catalog.get(node);
    if (task === undefined || job.called) return here(job);
    begun.shipping.inputs.set(node, job.results);
    const placement = beganLocally(job.scope) ? "here" : placementOf(job);
    if (placement === "here") return here(job);
    const errand = new Errand(job, task, begun);
    if (placement === "by table") return here({ ...job, fetchTable: await tableFetcher(errand, begun.shipping) });
    return (await sendOff(errand, begun.shipping, true)) ?? here(job);
  }

  async end(succeeded: boolean): Promise<void> {
    const begun = await this.#begun?.catch(() => undefined);
    if (!begun) return;
    const { run, workers, marker } = begun;
    const { pipeline, host } = this.#opening;
    for (const address of workers) void this.#dispatcher.link.tell(address, { type: "run-end", run: run.id });
    try {
      if (marker && (!succeeded || unfinishedRun(pipeline.file!))) return;
      await this.#store.clear(run.folder);
      if (marker) rmSync(marker, { force: true });
    } catch (error) {
      host.emit({ type: "notice", message: `the run's files are still in the store: ${messageOf(error)}` });
    }
  }
}

async function tableFetcher(errand: Errand, shipping: Shipping): Promise<Job["fetchTable"]> {
  const { scope, results } = errand.job;
  const inputs = await shipping.ship(scope.node, results);
  if (!inputs) return undefined;
  return async (table, snapshot): Promise<Table> => {
    const result = await errand.accept(await errand.send({ inputs, part: { table, snapshot } }));
    return (result as Extract<Result, { kind: "table" }>).table;
  };
}

/** Whether the items of an `each` can be done apart from one another. */
function canSplit({ scope, fedIncrementally }: Job, spec: EachSpec): boolean {
  const { host, node, options } = scope;
  if (options.concurrency === 1 || host.concurrency === 1) return false;
  // The rejects of earlier runs come first, and those of this run are kept together.
  if (errorPolicy(options).skips && fedIncrementally(spec.input)) return false;
  const keeps = taskTraits(node.task).keeps ?? (host.recall(node, "state") && "ctx.state");
  if (keeps) scope.notice(`one worker does all of its items, since its function changes \`${keeps}\``);
  return !keeps;
}

/** Undefined if the items cannot be shared out. */
async function inBatches(errand: Errand, shipping: Shipping, log: BatchLog): Promise<Result | undefined> {
  const { job } = errand;
  const { node, staging } = job.scope;
  const spec = node.task.spec as EachSpec;
  const [first] = log.earlier;
  if (first ? first.count === undefined : !canSplit(job, spec)) return undefined;
  const input = inputResult(job, spec.input);
  const from = node.needs.find(({ task }) => task === spec.input);
  if (shipping.isPrivate(from, input)) return undefined;
  const others = [...job.results].filter(([key]) => key !== spec.input || needsWholeInput(node.task));
  const inputs = await shipping.ship(node, new Map(others));
  const own = staging.child();
  try {
    const slices = inputs && (await slicesOf(input, own, first ? 0 : 2));
    return slices && (await new SplitEach(errand, inputs, slices, log).run());
  } finally {
    await own.dispose();
  }
}

/** Undefined if the task must run on the coordinator. */
async function whole(errand: Errand, shipping: Shipping, log?: BatchLog): Promise<Result | undefined> {
  const { scope, results } = errand.job;
  const { node, options } = scope;
  const inputs = await shipping.ship(node, results);
  if (!inputs) return undefined;
  const batch: Batch = log?.earlier[0] ?? { from: 0 };
  const piece: Piece = log ? { inputs, tracks: true, batch, onAdvance: () => log.save(batch) } : { inputs };
  const outcome = await errand.send(piece);
  if (outcome.lacks) throw new Lacking(outcome.lacks);
  const result = await errand.accept(outcome);
  if (result) return result;
  shipping.withheld.add(node);
  const used = consumersOf(node).length > 0 || options.triggers?.output?.length || options.schema;
  if (used && !isEffect(node.task)) return undefined;
  const why = "its result is secret or is not plain data";
  if (used) {
    throw new ExecutorError("usage", `the effect has happened, but ${why}, and so cannot leave its worker`, {
      hint: "Return only data, and make a client or a token in a task of its own.",
    });
  }
  scope.notice(`${why}, so it stayed on its worker`);
  return { kind: "value", value: undefined };
}

async function sendOff(errand: Errand, shipping: Shipping, splits: boolean): Promise<Result | undefined> {
  const { scope } = errand.job;
  const log = scope.node.task.spec.kind === "each" ? new BatchLog(scope) : undefined;
  if (!splits) log?.reset();
  try {
    const joined = log && splits ? await inBatches(errand, shipping, log) : undefined;
    return joined ?? (await whole(errand, shipping, log));
  } catch (error) {
    if (!(error instanceof Lacking)) throw error;
    if (isEffect(scope.node.task)) {
      throw new ExecutorError("usage", `the effect was stopped: it uses ${error.message} through another function`, {
        hint: `Write ${error.message} in the task's own function, so that Kirke knows before it starts.`,
      });
    }
    log?.reset();
    scope.rejects.count = scope.rejects.bytes = 0;
    scope.state = undefined;
    return error.helper === "state" ? sendOff(errand, shipping, false) : undefined;
  }
}
