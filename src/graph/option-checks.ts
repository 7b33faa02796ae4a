import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";
import { parseDuration, parseRate, tryDuration } from "../common/units.ts";
import { type CopyOptions, MODES } from "./io-options.ts";
import { checkKind, copyOptionNames, readOptionNames, taskOptionNames, writeOptionNames } from "./option-kinds.ts";
import { parseSchemaType } from "./schema.ts";
import { isEffect, Task, type TaskKind } from "./task.ts";
import { isRule, predicates, type Trigger } from "./trigger.ts";

const ownOptions: Partial<Record<TaskKind, readonly string[]>> = {
  read: readOptionNames,
  write: writeOptionNames,
  copy: copyOptionNames,
  execute: ["username", "password", "tls", "params"],
  run: ["needs", "run", "each", "query"],
  each: ["needs", "run", "each", "batch"],
};

function demand(holds: unknown, message: string, hint?: string): asserts holds {
  if (!holds) throw new KirkeError("usage", message, { hint });
}

function oneOf(value: unknown, name: string, choices: readonly string[]): void {
  if (choices.includes(value as string)) return;
  throw new KirkeError("usage", `${name} cannot be ${JSON.stringify(value)}`, {
    hint: suggest(String(value), choices),
  });
}

function wholeNumber(value: unknown, name: string, least: number): void {
  demand(Number.isInteger(value) && (value as number) >= least, `${name} must be a whole number, ${least} or more`);
}

function checkTrigger(trigger: Trigger): void {
  const isTrigger = trigger?.kind === "validator" || typeof trigger?.run === "function";
  demand(isTrigger, "a trigger is not one", "Make it with defineTrigger, validator or logger.");
  if (trigger.kind !== "validator") return;
  demand(trigger.wait || !trigger.skips, "a validator that does not wait cannot skip rows");
  if (!isRule(trigger.rule)) return;
  checkNames(trigger.rule, ["column", "predicate", "value", "type", "wait", "onError"]);
  oneOf(trigger.rule.predicate, "a validator's predicate", predicates);
  demand(trigger.rule.value !== undefined, "a validator's rule has no `value`");
  if (trigger.rule.type) parseSchemaType(trigger.rule.type);
}

function checkNames(options: object, known: readonly string[]): void {
  const name = Object.keys(options).find((name) => !known.includes(name));
  if (name === undefined) return;
  // Only EDN and YAML readers set `template`.
  const offered = known.filter((other) => other !== "template");
  throw new KirkeError("usage", `"${name}" is not an option here`, { hint: suggest(name, offered) });
}

/** Of a task's own options, these can differ between the two sides of a copy. */
const requestOptionNames = ["retries", "timeout"];

function checkSide(side: "source" | "target", options: object, known: readonly string[], task: Task<unknown>): void {
  for (const [name, value] of Object.entries(options)) {
    const misplaced = value !== undefined && !known.includes(name) && [...taskOptionNames, "watch"].includes(name);
    demand(!misplaced, `"${name}" does not apply to ${side} alone`, "Give it to the copy itself.");
    checkOption(name, value, known, task);
  }
}

// biome-ignore lint/suspicious/noExplicitAny: these look at values that may be of any type
const valueChecks: Record<string, (value: any, task: Task<unknown>) => unknown> = {
  after: (tasks) =>
    demand(Array.isArray(tasks) && tasks.every((task) => task instanceof Task), "`after` must be an array of tasks"),
  retries(retries) {
    const { times, delay = 0 } = typeof retries === "object" ? retries : { times: retries };
    if (!(times instanceof Task)) wholeNumber(times, "retries", 0);
    if (!(delay instanceof Task)) parseDuration(delay, "the delay of retries");
  },
  timeout: (timeout) => parseDuration(timeout, "timeout"),
  rate: parseRate,
  parallel(parallel, { spec }) {
    demand(spec.kind === "each", "`parallel` belongs on a task with `each`");
    demand(!(parallel instanceof Task), "`parallel` must be true or false, and cannot be a task");
  },
  onError: (policy) => typeof policy === "function" || oneOf(policy?.action ?? policy, "onError", ["fail", "skip"]),
  schema: (schema) => Object.values<string>(schema).map(parseSchemaType),
  triggers(triggers) {
    checkNames(triggers, ["input", "output"]);
    for (const trigger of Object.values<Trigger[]>(triggers).flat()) if (trigger !== undefined) checkTrigger(trigger);
  },
  every(every) {
    const line = every?.cron ?? every;
    const valid = typeof line === "string" && (tryDuration(line) || /^@\w+$|^\S+( +\S+){4,6}$/.test(line.trim()));
    const hint = 'Write "5m" or "0 6 * * *".';
    demand(valid, `every is neither an interval nor a cron line: ${JSON.stringify(line)}`, hint);
  },
  once(_, task) {
    const sendsRows = isEffect(task) && ["write", "copy", "each"].includes(task.spec.kind);
    demand(sendsRows, "`once` belongs on a write, a copy, or an `each` with `effect: true`");
  },
  mode: (mode) => oneOf(mode, "mode", MODES),
  lookback(lookback, { options }) {
    const { cursor, source } = options as CopyOptions;
    demand((cursor ?? source?.cursor) !== undefined, "`lookback` needs a `cursor`");
    parseDuration(lookback, "lookback");
  },
  source(options, task) {
    const own = readOptionNames.filter((name) => name !== "watch");
    checkSide("source", options, [...own, ...requestOptionNames, "schema"], task);
  },
  target: (options, task) =>
    checkSide("target", options, [...writeOptionNames, ...requestOptionNames, "concurrency"], task),
};

function checkOption(name: string, value: unknown, known: readonly string[], task: Task<unknown>): void {
  if (value === undefined) return;
  checkNames({ [name]: value }, known);
  checkKind(name, value);
  if (!(value instanceof Task) || name === "after" || name === "parallel") valueChecks[name]?.(value, task);
}

function checkSpec({ spec }: Task<unknown>): void {
  if ("needs" in spec) {
    for (const [name, need] of Object.entries(spec.needs))
      demand(need instanceof Task, `needs.${name} is not a task`, "Use a plain value directly in `run`.");
  }
  if ("input" in spec) demand(spec.input !== undefined, "its input is undefined");
  if (spec.kind === "each") {
    demand(spec.input instanceof Task || Array.isArray(spec.input), "`each` must be a task or an array");
    if (spec.batch !== undefined) wholeNumber(spec.batch, "batch", 1);
  }
  if (spec.kind === "sql")
    demand(!spec.values.includes(undefined), "a value in the query is undefined", "Use null for a missing value.");
  if (spec.kind === "param") {
    checkNames(spec, ["kind", "default", "type", "env", "secret", "description"]);
    if (spec.type) parseSchemaType(spec.type);
  }
}

/** What is wrong with a task's definition. An option that is itself a task passes until it is given here resolved. */
export function problemsOf(task: Task<unknown>, options: object = task.options): KirkeError[] {
  const known = [...taskOptionNames, ...(ownOptions[task.spec.kind] ?? [])];
  const checks = Object.entries(options).map((option) => () => checkOption(...option, known, task));
  return [() => checkSpec(task), ...checks].flatMap((check) => {
    try {
      check();
      return [];
    } catch (error) {
      if (error instanceof KirkeError) return [error];
      return [new KirkeError("usage", `an option is malformed: ${(error as Error).message}`)];
    }
  });
}
