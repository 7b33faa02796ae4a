import type { Helpers } from "./context.ts";
import type { SchemaType } from "./schema.ts";

export const predicates = ["contains", "equals", "not-equals", "equals-greater", "equals-less", "min", "max"] as const;

export interface Rule {
  /** The column, or a dotted path into it. Without one, the rule is about the value itself. */
  column?: string;
  predicate: (typeof predicates)[number];
  /** A value, or a task that gives one. */
  value: unknown;
  /** The type to compare as. Without one, `value` is coerced to the column's type. */
  type?: SchemaType;
}

type Verdict = { readonly issues?: readonly { readonly message: string; readonly path?: readonly unknown[] }[] };

/** The part of the Standard Schema interface (zod, valibot and others) that a validator uses. */
export interface StandardSchema {
  readonly "~standard": { validate(value: unknown): Verdict | Promise<Verdict> };
}

/** Passes a row by returning true or nothing, and refuses it with false or a reason. */
// biome-ignore lint/suspicious/noExplicitAny: one check can serve rows of any type
export type Check = (row: any) => unknown;

export interface ValidatorOptions {
  wait?: boolean;
  /** "skip" moves the rows that fail to `rejects`. */
  onError?: "fail" | "skip";
}

interface TriggerBase {
  readonly wait: boolean;
  /** What the trigger sees in place of the task's input or output: a value, or a task that gives one. */
  readonly payload?: unknown;
}

export interface CustomTrigger extends TriggerBase {
  readonly kind: "custom";
  // biome-ignore lint/suspicious/noExplicitAny: a trigger is shared between tasks of any type
  run(payload: any, ctx: Helpers): unknown;
}

export interface Validator extends TriggerBase {
  readonly kind: "validator";
  readonly rule: Rule | Check | StandardSchema;
  readonly skips: boolean;
}

export type Trigger = CustomTrigger | Validator;

/** Makes a trigger, which sees a task's input or output. With `wait` it holds the task and can fail it. */
// biome-ignore lint/suspicious/noExplicitAny: a quick script compiles without naming the payload's type
export function defineTrigger<P = any>(definition: {
  wait?: boolean;
  payload?: unknown;
  run(payload: P, ctx: Helpers): unknown;
}): Trigger {
  return Object.freeze({ ...definition, kind: "custom", wait: definition.wait ?? false });
}

/** A trigger that checks every row against a rule, a function or a Standard Schema. It waits by default. */
export function validator(
  rule: (Rule & ValidatorOptions) | Check | StandardSchema,
  options: ValidatorOptions = {},
): Trigger {
  const { wait = true, onError } = { ...(isRule(rule) ? (rule as ValidatorOptions) : {}), ...options };
  return Object.freeze({ kind: "validator", rule, wait, skips: onError === "skip" });
}

export function isRule(rule: Validator["rule"]): rule is Rule {
  return typeof rule === "object" && !("~standard" in rule);
}
