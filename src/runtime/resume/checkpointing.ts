import { KirkeError } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { onSecret } from "../../common/secrets.ts";
import type { Graph } from "../../graph/graph.ts";
import { before, type GraphNode } from "../../graph/node.ts";
import type { Pipeline } from "../../graph/pipeline.ts";
import { isEffect } from "../../graph/task.ts";
import type { Params } from "../../planner/location-uses.ts";
import { plan } from "../../planner/plan.ts";
import { sourceTextUse } from "../../planner/source-text-use.ts";
import { type Checkpoint, loadCheckpoints, loadUnfinished, saveUnfinished } from "../../state/checkpoints.ts";
import { digest } from "../../state/folder.ts";
import { listRuns } from "../../state/history.ts";
import { lockPipeline } from "../../state/lock.ts";
import { clearOldStaging } from "../../state/old-staging.ts";
import type { Store } from "../../state/store.ts";
import { paramIdentity, targetOf } from "../incremental/identity.ts";
import type { RunContext } from "../run-context.ts";
import { refuseLostRows, unsealRecord } from "../secrets/secret-checkpoints.ts";
import type { RunSettings } from "../settings.ts";
import { CheckpointStore } from "./checkpoint-store.ts";
import { definitionDigest, moduleDigests } from "./code-digest.ts";
import {
  followRenames,
  refuseRenamedEffects,
  repeatRefusal,
  resolveUnknownCommits,
  wouldRepeat,
} from "./earlier-commits.ts";
import { type Basis, planKept, planResume, type ResumePlan } from "./plan-resume.ts";

export interface Checkpointing extends ResumePlan {
  checkpoints: CheckpointStore;
  basis: Basis;
  /** Call it if the run succeeds. The tasks that are `owed` stay for a resume. */
  succeeded(owed: readonly string[]): void;
}

interface Selected {
  pipeline: Pipeline;
  graph: Graph;
  nodes: readonly GraphNode[];
  wanted: ReadonlySet<GraphNode>;
  params: Params;
  /** With the selection of the run that is resumed. */
  settings: RunSettings;
}

/** For a run that neither resumes nor can be resumed. */
export function withoutCheckpoints(run: RunContext): Checkpointing {
  const checkpoints = new CheckpointStore(run);
  return { checkpoints, basis: () => ({ inputs: [] }), kept: new Set(), notices: [], succeeded() {} };
}

function alreadyRunning(run: RunContext, file: string): KirkeError {
  const holder = listRuns({ pipeline: file }).find(({ status, dryRun }) => status === "running" && !dryRun);
  const who = holder ? `process ${holder.pid}, since ${new Date(holder.started).toISOString()}` : "another process";
  return new KirkeError("usage", `${run.pipeline} is already being run by ${who}`, {
    hint: "Wait for it to end, or set KIRKE_STATE to give this run a state of its own.",
  });
}

function targetDigest(run: RunContext, { task }: GraphNode): string | undefined {
  const target = targetOf(run, task);
  return target === undefined ? undefined : digest(stringifyJson(target));
}

function basisOf(run: RunContext, pipeline: Pipeline, graph: Graph, checkpoints: CheckpointStore): Basis {
  const tasks = graph.nodes.map(({ task }) => task);
  // The one task of a pipeline is never kept, unless it can stop halfway.
  if (tasks.length === 1 && tasks[0]!.spec.kind === "run" && !checkpoints.keepsAll) return () => ({ inputs: [] });
  const stampOf = ({ name, task }: GraphNode): string =>
    task.spec.kind === "param"
      ? digest(stringifyJson(paramIdentity(task, run.param(task))))
      : (checkpoints.records.get(name)?.stamp ?? "");
  const { shared, whole } = moduleDigests(pipeline, tasks);
  const wholeCode = digest(whole + graph.nodes.filter(({ task }) => task.spec.kind === "param").map(stampOf));
  return (node) => ({
    inputs: before(node).map(stampOf),
    definition: definitionDigest(node.task),
    // Rows that were read for one target may lack the source text that another needs.
    code: node.task.spec.kind === "read" ? digest(shared + JSON.stringify(sourceTextUse(node))) : shared,
    wholeCode,
    target: targetDigest(run, node),
  });
}

/** Takes the pipeline's staging, and decides what becomes of the last run's checkpoints. */
export async function openCheckpoints(
  store: Store,
  run: RunContext,
  { pipeline, graph, nodes, wanted, params, settings }: Selected,
): Promise<Checkpointing> {
  const unlock = lockPipeline(run.pipeline);
  if (!unlock) throw alreadyRunning(run, pipeline.file!);
  run.defer(unlock);
  clearOldStaging(store);
  const { start, only, from } = settings;
  const unfinished = loadUnfinished(store, run.pipeline);
  const records = unfinished || start === "watch" ? loadCheckpoints(store, run.pipeline) : undefined;
  const checkpoints = new CheckpointStore(run, store, records);
  checkpoints.keepsAll = start === "watch";
  checkpoints.lateModules = pipeline.lateModules;
  const byName = new Map(graph.nodes.map((node) => [node.name, node]));
  run.defer(onSecret((secret) => checkpoints.erase(secret)));
  const recorded = (): [Checkpoint, GraphNode][] =>
    nodes.flatMap((node) => (checkpoints.records.has(node.name) ? [[checkpoints.records.get(node.name)!, node]] : []));
  for (const [record, node] of recorded()) unsealRecord(run.credentials, record, node);
  const repeated = (): string[] =>
    [...checkpoints.records].filter(([name, record]) => wouldRepeat(record, byName.get(name))).map(([name]) => name);
  if (unfinished && start !== "fresh") {
    // A task that the failed run had already is nobody's heir.
    followRenames(checkpoints, graph.nodes, (node) =>
      nodes.includes(node) && !unfinished.tasks.includes(node.name) ? targetDigest(run, node) : undefined,
    );
    refuseRenamedEffects(checkpoints, graph.nodes, unfinished.tasks);
  }
  if (unfinished) await resolveUnknownCommits(checkpoints, nodes, params);
  if (unfinished && start === undefined && repeated().length > 0) {
    // A look at part of the pipeline can do no harm, as long as it leaves the failed run as it is.
    if (!nodes.some(({ name, task }) => isEffect(task) || checkpoints.records.get(name)?.startedEffect))
      return withoutCheckpoints(run);
    throw repeatRefusal(repeated());
  }

  const basis = basisOf(run, pipeline, graph, checkpoints);
  const resumes = unfinished !== undefined && (start === "resume" || (start === "watch" && repeated().length > 0));
  const changed = new Set(settings.changed?.flatMap((name) => byName.get(name) ?? []));
  const reruns = start === "watch" && settings.changed !== undefined;
  const planning = { checkpoints, nodes, basis, params, wanted };
  let resume: ResumePlan = { kept: new Set(), notices: [] };
  if (resumes) resume = await planResume(planning, plan(graph, { ...settings, params, wanted }));
  else if (reruns) resume = await planKept({ ...planning, changed });
  else checkpoints.forget([...checkpoints.records.keys()]);
  const names = new Set(nodes.map(({ name }) => name));
  const runs = (node: GraphNode): boolean => names.has(node.name) && !resume.kept.has(node);
  for (const [record, node] of recorded()) refuseLostRows(record, node, runs, wanted.has(node));
  await checkpoints.unseal();
  const covers = !resumes || unfinished.tasks.every((name) => names.has(name) || !byName.has(name));
  if (covers) saveUnfinished(store, run.pipeline, { only, from, tasks: [...names] });
  const succeeded = (owed: readonly string[]): void => {
    if (covers) saveUnfinished(store, run.pipeline, owed.length > 0 ? { only: owed, tasks: [...owed] } : undefined);
  };
  return { ...resume, checkpoints, basis, succeeded };
}
