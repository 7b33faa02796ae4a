import { tasksIn } from "../../graph/nested-tasks.ts";
import { Task } from "../../graph/task.ts";
import type { TaskOptions } from "../../graph/task-options.ts";
import type { Trigger } from "../../graph/trigger.ts";
import type { Input } from "./logic.ts";

/** Data that is there already, or a task that is made once its name and its options are known. */
export type Part = Input | ((options: TaskOptions) => Task<unknown>);

export interface Step {
  name: string;
  options?: TaskOptions;
  /** Triggers that see each part. */
  triggers?: readonly Trigger[];
  /** Triggers that start a task, and so fire once for all the parts. They take those parts unless told otherwise. */
  starters?: readonly ((parts?: readonly Task<unknown>[]) => Trigger)[];
}

/** Computes a value now if it can, and otherwise once the params in `input` are known. */
export function derive<I, O>(input: I, version: string, compute: (input: I) => O): O | Task<O> {
  if (tasksIn(input).length === 0) return compute(input);
  return new Task({ kind: "pipe", input, run: compute }, { version });
}

function unchanged(value: unknown): unknown {
  return value;
}

/** A task that hands its input on as it is, as a place for a name, options or triggers. */
export const relay =
  ({ data }: Input): Part =>
  (options) =>
    new Task({ kind: "pipe", input: data, run: unchanged }, options);

/** Makes a step's tasks, one for each part. A part that is there already gets one only if there is a use for it. */
export function finish(parts: readonly Part[], { name, options = {}, triggers = [], starters = [] }: Step): Input[] {
  if (starters.length > 0 && parts.length > 1) {
    const made = finish(
      parts.map((part) => (typeof part === "function" ? part : relay(part))),
      { name: `${name}.part`, options, triggers },
    );
    const payload = made.map(({ data }) => data as Task<unknown>);
    const output = starters.map((start) => start(payload));
    const gate = new Task(
      { kind: "pipe", input: null, run: unchanged },
      { id: `${name}.triggers`, triggers: { output } },
    );
    const held = finish(made, { name, options: { after: [gate] } });
    return held.map(({ data }, index) => ({ data, from: (parts[index] as Input).from }));
  }
  const output = [...triggers, ...starters.map((start) => start())];
  const all = { ...options, ...(output.length > 0 && { triggers: { output } }) };
  return parts.map((part, index): Input => {
    const id = parts.length > 1 ? `${name}.${index + 1}` : name;
    if (typeof part === "function") return { data: part({ ...all, id }) };
    return Object.keys(all).length === 0
      ? part
      : { ...finish([relay(part)], { name: id, options: all })[0]!, from: part.from };
  });
}
