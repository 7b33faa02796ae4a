import { KirkeError } from "../common/error.ts";
import type { Context, Needs, Row, Rows, Skip } from "./context.ts";
import type { RowOf, Schema } from "./schema.ts";
import { Task, type UserFunction } from "./task.ts";
import type { TaskOptions } from "./task-options.ts";

type Listed<T> = T extends Rows<infer R> ? R : T extends readonly (infer I)[] ? I : never;

/** The items of a table, a stream or an array. */
export type ItemOf<S> = S extends Task<infer T> ? Listed<T> : Listed<S>;

type StoredValue<V> = 0 extends 1 & V
  ? V
  : V extends Date
    ? string
    : V extends bigint
      ? number | bigint
      : V extends undefined
        ? null
        : V;

/** An item as it comes back from a table. */
type Stored<I> = I extends Date | Uint8Array | readonly unknown[] | bigint
  ? StoredValue<I>
  : I extends object
    ? { [K in keyof I]: StoredValue<I[K]> }
    : I;

type Yielded<O> = O extends Generator<infer I, unknown, never> | AsyncGenerator<infer I, unknown, never> ? I : O;
type Kept<O> = Exclude<Yielded<Awaited<O>>, Skip>;

// A function that returns nothing but `skip` on some paths is inferred to return any symbol.
type Item<O> = Exclude<Kept<O>, symbol>;
type RowsOf<I, S> = Rows<[S] extends [Schema] ? RowOf<S> : Stored<I>>;

type RunResult<O, S> = 0 extends 1 & O
  ? O
  : [O] extends [never]
    ? never
    : [O] extends [Generator<unknown, unknown, never> | AsyncGenerator<unknown, unknown, never>]
      ? RowsOf<Item<O>, S>
      : [S] extends [Schema]
        ? Rows<RowOf<S>>
        : Exclude<Awaited<O>, symbol>;

type BatchItem<O> = Item<O> extends infer B ? (B extends readonly (infer I)[] ? Exclude<I, symbol> : B) : never;

export type EachSource = Task<Rows<unknown> | readonly unknown[]> | readonly unknown[];

interface Common<N, S> extends Omit<TaskOptions, "schema"> {
  needs?: N;
  schema?: S;
}

type AnyDefinition = TaskOptions &
  Partial<{ each: unknown; needs: Needs; batch: number; query: Task<unknown>; run: UserFunction }>;
type None = Record<never, never>;
type MaybeSchema = Schema | undefined;

/** Runs per item, in order. A returned value maps the item, `yield` fans out, and `skip` drops it. */
export function defineTask<E extends EachSource, O, N extends Needs = None, const S extends MaybeSchema = undefined>(
  definition: Common<N, S> & { each: E; batch?: undefined; run(item: ItemOf<E>, ctx: Context<N>): O },
): Task<RowsOf<Item<O>, S>>;
/** Runs per array of up to `batch` items, and returns or yields the items that come of them. */
export function defineTask<E extends EachSource, O, N extends Needs = None, const S extends MaybeSchema = undefined>(
  definition: Common<N, S> & { each: E; batch: number; run(items: ItemOf<E>[], ctx: Context<N>): O },
): Task<RowsOf<BatchItem<O>, S>>;
/** A `sql` task with options. */
export function defineTask<R = Row, const S extends MaybeSchema = undefined>(
  definition: Omit<Common<None, S>, "needs"> & { query: Task<Rows<R>> },
): Task<[S] extends [Schema] ? Rows<RowOf<S>> : Rows<R>>;
/** Runs once. A returned value is the result, and a generator makes a stream of rows. */
export function defineTask<O, N extends Needs = None, const S extends MaybeSchema = undefined>(
  definition: Common<N, S> & { run(ctx: Context<N>): O },
): Task<RunResult<O, S>>;
export function defineTask(definition: AnyDefinition): Task<unknown> {
  const { each, needs = {}, batch, query, run, ...options } = definition;
  if (query?.spec?.kind === "sql" && !run) return new Task(query.spec, options);
  if (typeof run !== "function" || query) {
    throw new KirkeError("usage", "defineTask needs either a `run` function or a `query` made with sql`…`");
  }
  if ("each" in definition) return new Task({ kind: "each", input: each, needs, batch, run }, options);
  if (batch !== undefined) throw new KirkeError("usage", "defineTask has `batch` but no `each`");
  return new Task({ kind: "run", needs, run }, options);
}
