import { dirname, relative, resolve } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import type { ErrorReport } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import type { Graph } from "../graph/graph.ts";
import { consumersOf, type GraphNode } from "../graph/node.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import { isEffect, siteOf, type Task } from "../graph/task.ts";
import { paramIdentity } from "../runtime/incremental/identity.ts";
import { namedTables } from "../runtime/job.ts";
import { definitionDigest, moduleDigests } from "../runtime/resume/code-digest.ts";
import { digest } from "../state/folder.ts";

/** Each task's key. Two processes agree on it when they have the same name, code and `version`, and the same Kirke. */
export type TaskKeys = ReadonlyMap<GraphNode, string>;

export function taskKeysOf(pipeline: Pipeline, { nodes }: Graph): TaskKeys {
  const { shared } = moduleDigests(
    pipeline,
    nodes.map(({ task }) => task),
  );
  const keyOf = ({ name, task, needs }: GraphNode): string => {
    const inputs = needs.map(({ name, task: { spec } }) => [name, spec.kind === "param" && spec.env]);
    return digest(JSON.stringify([manifest.version, name, shared, definitionDigest(task), inputs]));
  };
  return new Map(nodes.filter(({ task }) => task.spec.kind !== "param").map((node) => [node, keyOf(node)]));
}

/** All that can be a key of a job's `results`, the task's needs first. */
export function slotsOf({ needs, task: { spec } }: GraphNode): unknown[] {
  const input = "input" in spec ? spec.input : undefined;
  const members = Array.isArray(input) && spec.kind === "concat" ? input : Object.values(namedTables(input) ?? {});
  return [...needs.map(({ task }) => task), spec, input, ...members];
}

/** The same for two values of a param that differ only in their secrets. */
export const paramDigest = (param: Task<unknown>, value: unknown): string =>
  digest(stringifyJson(paramIdentity(param, value)));

/** A line of text that comes of a secret param and that other tasks use is likely to be a session token. */
export const isToken = (node: GraphNode, value: unknown): boolean =>
  typeof value === "string" &&
  /^.{8,8192}$/.test(value) &&
  !isEffect(node.task) &&
  consumersOf(node).length > 0 &&
  node.needs.some(({ task: { spec } }) => spec.kind === "param" && spec.secret);

/** An error whose place in the code is given from the folder of its task's file, or is put back in this machine's. */
export function rebased(error: ErrorReport, task: Task<unknown>, way: "out" | "in"): ErrorReport {
  const [{ site }, own] = [error, siteOf(task)];
  if (!site || !own) return error;
  return { ...error, site: { ...site, file: (way === "out" ? relative : resolve)(dirname(own.file), site.file) } };
}
