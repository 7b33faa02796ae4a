import { stringifyJson } from "../../common/json.ts";
import { isLocal, type Location } from "../../connectors/location.ts";
import { byKeywords, parseLocation } from "../../connectors/parse-location.ts";
import { secretsIn } from "../../graph/credentials.ts";
import { effectsFedBy } from "../../graph/graph.ts";
import type { CopyOptions } from "../../graph/io-options.ts";
import { inputsOf, replaceTasks } from "../../graph/nested-tasks.ts";
import { type GraphNode, reach } from "../../graph/node.ts";
import type { ParamSpec, Task } from "../../graph/task.ts";
import { digest, portablePath } from "../../state/folder.ts";
import type { StateEntry, StateKind } from "../../state/incremental.ts";
import type { RunContext } from "../run-context.ts";
import { mask } from "../secrets/secrets.ts";

/** The same for every spelling of a path, and for every password to a server. */
export const locationIdentity = (location: Location): string =>
  isLocal(location) && location.address !== "-" ? portablePath(location.address) : location.label;

const isUrl = (value: unknown): boolean =>
  value instanceof URL ||
  (typeof value === "string" && (/^[a-z:]+(\+\w+|\d)?:\/\//i.test(value) || byKeywords(value) !== undefined));

function place(value: unknown): unknown {
  try {
    return locationIdentity(parseLocation(value));
  } catch {
    return typeof value === "string" && secretsIn(value).length > 0 ? "secret" : value;
  }
}

/** What a param's value means for identity. A secret counts only as far as it is a place. */
export function paramIdentity(task: Task<unknown>, value: unknown): unknown {
  if (isUrl(value)) return place(value);
  return (task.spec as ParamSpec).secret ? "secret" : (value ?? null);
}

/** What a location or an option will be, as far as is known before anything runs: a computed one goes by its params. */
function foreseen(run: Pick<RunContext, "param">, value: unknown): unknown {
  return replaceTasks(value, (task) => {
    if (task.spec.kind === "param") return paramIdentity(task, run.param(task));
    const params = [...reach([task], inputsOf)].filter(({ spec }) => spec.kind === "param");
    return { computedFrom: params.map((param) => paramIdentity(param, run.param(param))) };
  });
}

/** Where an effect goes. Undefined for user code. */
export function targetOf(run: Pick<RunContext, "param">, { spec, options }: Task<unknown>): unknown {
  const location =
    spec.kind === "copy" ? spec.to : spec.kind === "write" || spec.kind === "execute" ? spec.location : undefined;
  if (location === undefined) return undefined;
  const { table, toTable, sheet, target } = options as CopyOptions;
  return [place(foreseen(run, location)), foreseen(run, target?.table ?? toTable ?? table ?? sheet ?? null)];
}

/** A digest of where the effects that a node feeds go. */
export function targetsOf(run: RunContext, node: GraphNode): string {
  if (run.targets) return run.targets;
  const targets = effectsFedBy(node).map((effect) =>
    stringifyJson(targetOf(run, effect.task) ?? [run.pipeline, effect.name]),
  );
  return digest(stringifyJson(targets.length > 0 ? [...new Set(targets)].sort() : [run.pipeline]));
}

export type StateKey = Omit<StateEntry, "value" | "count">;

/** Names something that a task remembers. It belongs to the task's name together with `about`. */
export function stateKey(
  run: Pick<RunContext, "pipeline">,
  { name }: GraphNode,
  kind: StateKind,
  about?: unknown,
  label = "",
): StateKey {
  const { pipeline } = run;
  const scope =
    about === undefined ? JSON.stringify([kind, pipeline, name]) : `${kind} ${digest(stringifyJson([name, about]))}`;
  return { scope, pipeline, task: name, kind, label: mask(label) };
}
