import type { GraphNode } from "../../graph/node.ts";
import { resolveParams } from "../../graph/params.ts";
import type { Task } from "../../graph/task.ts";
import type { Params } from "../../planner/location-uses.ts";
import type { Database } from "../../staging/database.ts";
import { Staging } from "../../staging/staging.ts";
import { type Result, resultOfValue, stagedTableOf } from "../result.ts";
import { declareSecret } from "../secrets/secrets.ts";
import { schemaColumns } from "../validation/schema.ts";

function givesRows({ spec, options }: Task<unknown>): boolean {
  if (spec.kind === "run") return options.schema !== undefined || /Generator/.test(spec.run.constructor.name);
  return ["read", "sql", "each", "concat", "convert"].includes(spec.kind);
}

/** The result of a node that is not run: a param, or a task that a value stands in for. */
export function givenResult(
  node: GraphNode,
  given: ReadonlyMap<Task<unknown>, unknown> | undefined,
  params: Params,
  database: Database,
): Promise<Result> | undefined {
  const { task } = node;
  if (given?.has(task)) {
    const result = resultOfValue(given.get(task));
    if (result.kind !== "value" || !Array.isArray(result.value) || !givesRows(task)) return Promise.resolve(result);
    return stagedTableOf({ ...result, like: schemaColumns(task.options.schema) }, new Staging(database)).then(
      (table) => ({ kind: "table", table }),
    );
  }
  if (task.spec.kind !== "param") return undefined;
  // A task that another one starts can have params that were not foreseen.
  const { values, problems } = resolveParams(params.has(task) ? [] : [node], new Set([node]));
  if (problems[0]) return Promise.reject(problems[0]);
  const value = params.has(task) ? params.get(task) : values.get(node);
  if (task.spec.secret) declareSecret(value);
  return Promise.resolve({ kind: "value", value, secret: task.spec.secret });
}
