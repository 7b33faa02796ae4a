import { KirkeError } from "../common/error.ts";
import { callers, originalSite, type Site } from "../common/site.ts";
import type { Needs, Skip } from "./context.ts";
import type { SchemaType } from "./schema.ts";
import type { TaskOptions } from "./task-options.ts";

// biome-ignore lint/suspicious/noExplicitAny: the public signatures hold the types, and the engine calls any function
export type UserFunction = (...args: any[]) => unknown;

export interface ParamSpec {
  kind: "param";
  default?: unknown;
  type?: SchemaType;
  env?: string;
  secret?: boolean;
  description?: string;
}

/** What a task does. Fields of type `unknown` hold a value, a task, or values with tasks inside. */
export type Spec =
  | ParamSpec
  | { kind: "run"; needs: Needs; run: UserFunction }
  | { kind: "pipe"; input: unknown; run: UserFunction }
  | { kind: "each"; input: unknown; needs: Needs; batch?: number; run: UserFunction }
  | { kind: "sql"; strings: readonly string[]; values: readonly unknown[] }
  /** `shared`: its options were given for several locations at once, so some may be meant for the others. */
  | { kind: "read"; location: unknown; shared?: boolean }
  | { kind: "write"; input: unknown; location: unknown; shared?: boolean }
  | { kind: "copy"; from: unknown; to: unknown }
  | { kind: "execute"; location: unknown; statements: unknown }
  | { kind: "convert"; input: unknown; from: unknown; to: unknown }
  /** Several inputs as one table: rows joined by column name, documents as a list. */
  | { kind: "concat"; input: readonly unknown[] };

export type TaskKind = Spec["kind"];

let effects: Task<unknown>[] | undefined;
let declaredAt: Site | undefined;

/** The one kind of node in a pipeline: frozen data that says how to get a `T`. */
export class Task<out T> {
  /** Carries the result's type. It has no value. */
  declare readonly result?: T;
  readonly spec: Spec;
  /** The task's options, a connector's among them. */
  readonly options: TaskOptions;
  /** The user's call stack where the task was defined. */
  readonly frames: readonly Site[];

  constructor(spec: Spec, options: object = {}) {
    this.spec = Object.freeze(spec);
    this.options = Object.freeze({ ...options });
    this.frames = declaredAt ? [declaredAt] : callers();
    Object.freeze(this);
    if (isEffect(this)) effects?.push(this);
  }

  /** Derives a task from this one's whole result. */
  pipe<U>(run: (result: T) => U, options?: TaskOptions): Task<Exclude<Awaited<U>, Skip>> {
    return new Task({ kind: "pipe", input: this, run }, options);
  }

  [Symbol.toPrimitive](): never {
    const [frame] = callers();
    throw new KirkeError("usage", "a task was used as text or a number: it has no value until the pipeline runs", {
      // biome-ignore lint/suspicious/noTemplateCurlyInString: the hint shows code
      hint: "Derive a new task, as in task.pipe((value) => `…${value}`), or list it in `needs`.",
      site: frame && originalSite(frame),
    });
  }
}

export function isEffect({ spec, options }: Task<unknown>): boolean {
  return spec.kind === "write" || spec.kind === "copy" || spec.kind === "execute" || options.effect === true;
}

/** Where the user defined a task. */
export function siteOf({ frames: [frame] }: Task<unknown>): Site | undefined {
  return frame && originalSite(frame);
}

/** Gives the tasks that `define` makes, and an error that it throws, a place in a file that is not JavaScript. */
export function definedAt<T>(site: Site, define: () => T): T {
  const outer = declaredAt;
  declaredAt = site;
  try {
    return define();
  } catch (error) {
    if (error instanceof KirkeError) error.site ??= site;
    throw error;
  } finally {
    declaredAt = outer;
  }
}

/** Notes every effect that is defined while `load` runs, so that one that no export reaches can be reported. */
export async function collectEffects<T>(load: () => Promise<T>): Promise<{ loaded: T; effects: Task<unknown>[] }> {
  const collected: Task<unknown>[] = [];
  effects = collected;
  try {
    return { loaded: await load(), effects: collected };
  } finally {
    effects = undefined;
  }
}
