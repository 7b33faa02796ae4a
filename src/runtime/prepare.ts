import { combineErrors, KirkeError } from "../common/error.ts";
import type { Graph } from "../graph/graph.ts";
import type { GraphNode } from "../graph/node.ts";
import { resolveParams } from "../graph/params.ts";
import { foreseenUses, type Params, type Uses, usableOptions, usesOf } from "../planner/location-uses.ts";
import { orderRaces } from "../planner/races.ts";
import { blame } from "./failure.ts";
import { conceal, concealCredentials, mask } from "./secrets/secrets.ts";
import type { RunSettings } from "./settings.ts";
import { concealLogin } from "./tasks/locate.ts";

/** What is known of a run before any task starts. */
export interface Prepared {
  params: Params;
  /** The nodes that will run, with their locations. */
  uses: Uses;
  /** Their messages are masked. */
  problems: KirkeError[];
}

export function maskError(error: KirkeError): KirkeError {
  error.message = mask(error.message);
  error.hint &&= mask(error.hint);
  return error;
}

/** Resolves the params, conceals the secrets that are known by then, and finds all that is wrong with running `nodes`. */
export function prepare(graph: Graph, nodes: readonly GraphNode[], settings: RunSettings): Prepared {
  const asked = nodes.filter(({ task }) => !settings.given?.has(task));
  const { values, problems } = resolveParams([...new Set([...graph.nodes, ...nodes])], new Set(asked), settings.params);
  const params = new Map([...values].map(([{ task }, value]) => [task, value]));
  for (const [{ spec }, value] of params) (spec.kind === "param" && spec.secret ? conceal : concealCredentials)(value);
  const broken = new Set(graph.problems.map(({ task }) => task));
  const sound = asked.filter(({ name }) => !broken.has(name));
  const uses = usesOf(sound, params);
  for (const [node, places] of uses) {
    for (const { location, options } of places ?? []) concealLogin(location, options);
    try {
      for (const use of (places && foreseenUses(node.task, params)) ?? []) usableOptions({ node, notice() {} }, use);
    } catch (error) {
      if (error instanceof KirkeError) problems.push(blame(error, node));
    }
  }
  return { params, uses, problems: [...graph.problems, ...problems, ...orderRaces(uses)].map(maskError) };
}

/** As `prepare`, but throws every problem at once. */
export function prepareOrRefuse(graph: Graph, nodes: readonly GraphNode[], settings: RunSettings): Prepared {
  const prepared = prepare(graph, nodes, settings);
  if (prepared.problems.length > 0) throw combineErrors(prepared.problems);
  return prepared;
}
