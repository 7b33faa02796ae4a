import { combineErrors } from "../../common/error.ts";
import { Graph } from "../../graph/graph.ts";
import type { GraphNode } from "../../graph/node.ts";
import { flagOf, resolveParams } from "../../graph/params.ts";
import type { Pipeline } from "../../graph/pipeline.ts";
import type { ParamSpec } from "../../graph/task.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import type { Result } from "../../runtime/result.ts";
import { concealCredentials, declareSecret } from "../../runtime/secrets/secrets.ts";
import { digest } from "../../state/folder.ts";
import { paramDigest, taskKeysOf } from "../task-keys.ts";

/** The tasks that a worker has, and its own values of their params. */
export class TaskRegistry {
  /** By key. */
  readonly tasks: ReadonlyMap<string, GraphNode>;
  readonly #params: ReadonlyMap<GraphNode, unknown>;

  constructor(pipelines: readonly Pipeline[], given: Record<string, string>) {
    const graphs = pipelines.map((pipeline) => new Graph(pipeline));
    const nodes = graphs.flatMap((graph) => graph.nodes);
    // Only a param that was given can be wrong: the coordinator sends most of the others.
    const flags = Object.keys(given).map(flagOf);
    const asked = new Set(nodes.filter(({ name }) => flags.includes(flagOf(name))));
    const { values, problems } = resolveParams(nodes, asked, given);
    for (const [{ task }, value] of values)
      ((task.spec as ParamSpec).secret ? declareSecret : concealCredentials)(value);
    problems.push(...graphs.flatMap((graph) => graph.problems));
    if (problems.length > 0) throw combineErrors(problems);
    const keys = pipelines.flatMap((pipeline, at) => [...taskKeysOf(pipeline, graphs[at]!)]);
    this.tasks = new Map(keys.map(([node, key]) => [key, node]));
    this.#params = values;
  }

  /** The name of the queue that all workers with just these tasks share. */
  get pool(): string {
    return `tasks-${digest([...this.tasks.keys()].sort().join())}`;
  }

  /** This worker's value of a param that holds a secret. It must lead to the same place as the coordinator's. */
  param(node: GraphNode, identity: string): Result {
    const { env, secret } = node.task.spec as ParamSpec;
    const value = this.#params.get(node);
    const has = this.#params.has(node);
    if (has && paramDigest(node.task, value) === identity) return { kind: "value", value, secret };
    const why = has ? "the worker's own value is not the coordinator's" : "the worker has no value of its own";
    throw new ExecutorError("usage", `the param ${node.name} holds a secret and so is not sent, and ${why}`, {
      hint: `Start each worker with the same --${flagOf(node.name)}${env ? ` or ${env}` : ""}.`,
    });
  }
}
