import { tasksIn } from "../../graph/nested-tasks.ts";
import { Task } from "../../graph/task.ts";
import type { TaskOptions } from "../../graph/task-options.ts";
import type { Trigger } from "../../graph/trigger.ts";
import type { Input } from "./logic.ts";

/** Data that is there already, or a task that is made once its name and its options are known. */
export type Part = Input | ((options: TaskOptions) => Task<unknown>);

/** A trigger that starts a task, and so fires once for all of a step's parts. It takes them unless told otherwise. */
export type Starter = (parts?: readonly Task<unknown>[]) => Trigger;

export interface DeclaredStep {
  name: string;
  options?: TaskOptions;
  /** A `Trigger` sees each part. */
  triggers?: readonly (Trigger | Starter)[];
}

/** Computes a value now if it can, and otherwise once the params in `input` are known. */
export function derive<I, O>(input: I, version: string, compute: (input: I) => O): O | Task<O> {
  if (tasksIn(input).length === 0) return compute(input);
  return new Task({ kind: "pipe", input, run: compute }, { version });
}

function unchanged(value: unknown): unknown {
  return value;
}

/** Data that is there already gets a task that hands it on as it is, as a place for a name, options or triggers. */
export const asTask = (part: Part): Exclude<Part, Input> =>
  typeof part === "function"
    ? part
    : (options) => new Task({ kind: "pipe", input: part.data, run: unchanged }, options);

/** Makes a step's tasks, one for each part. A part that is there already gets one only if there is a use for it. */
export function finish(parts: readonly Part[], { name, options = {}, triggers = [] }: DeclaredStep): Input[] {
  const starters = triggers.filter((trigger) => typeof trigger === "function");
  const others = triggers.filter((trigger) => typeof trigger !== "function");
  if (starters.length > 0 && parts.length > 1) {
    const made = finish(parts.map(asTask), { name: `${name}.part`, options, triggers: others });
    const payload = made.map(({ data }) => data as Task<unknown>);
    const output = starters.map((start) => start(payload));
    const gate = asTask({ data: null })({ id: `${name}.triggers`, triggers: { output } });
    const held = finish(made, { name, options: { after: [gate] } });
    return held.map(({ data }, index) => ({ data, from: (parts[index] as Input).from }));
  }
  const output = [...others, ...starters.map((start) => start())];
  const all = { ...options, ...(output.length > 0 && { triggers: { output } }) };
  return parts.map((part, index): Input => {
    if (typeof part !== "function" && Object.keys(all).length === 0) return part;
    const id = parts.length > 1 ? `${name}.${index + 1}` : name;
    return { data: asTask(part)({ ...all, id }), from: (part as Input).from };
  });
}
