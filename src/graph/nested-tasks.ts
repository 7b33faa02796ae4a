import { Task } from "./task.ts";

const DEEPEST = 32;

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

/** The tasks in a value, at any depth of arrays and plain objects. */
export function tasksIn(value: unknown, found: Task<unknown>[] = [], seen = new Set(), depth = 0): Task<unknown>[] {
  if (value instanceof Task) found.push(value);
  else if (depth < DEEPEST && (Array.isArray(value) || isPlainObject(value)) && !seen.has(value)) {
    seen.add(value);
    for (const member of Object.values(value)) if (typeof member === "object") tasksIn(member, found, seen, depth + 1);
  }
  return found;
}

/** A copy of the value with each task replaced. What holds no task is not copied. */
export function replaceTasks(value: unknown, replace: (task: Task<unknown>) => unknown, depth = 0): unknown {
  if (value instanceof Task) return replace(value);
  if (depth >= DEEPEST || tasksIn(value).length === 0) return value;
  if (Array.isArray(value)) return value.map((item) => replaceTasks(item, replace, depth + 1));
  return Object.fromEntries(
    Object.entries(value as object).map(([key, member]) => [key, replaceTasks(member, replace, depth + 1)]),
  );
}

/** What a task is mainly about, which a payload stands in for: its rows, its value, or a query's first task. */
export function mainInput({ spec }: Task<unknown>): unknown {
  if (spec.kind === "sql") return spec.values.find((value) => value instanceof Task && value.spec.kind !== "param");
  return "input" in spec ? spec.input : undefined;
}

/** The tasks whose results a task uses, apart from its `input`. */
export function sideInputs({ spec, options: { after, ...options } }: Task<unknown>): Task<unknown>[] {
  return spec.kind === "param" ? [] : tasksIn([{ ...spec, input: undefined }, options]);
}

/** Every task whose result a task uses, once for each time that it is used. */
export function inputsOf(task: Task<unknown>): Task<unknown>[] {
  return [...("input" in task.spec ? tasksIn(task.spec.input) : []), ...sideInputs(task)];
}
