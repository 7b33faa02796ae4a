import { KirkeError } from "../common/error.ts";
import type { Row, Rows } from "./context.ts";
import type { CopyOptions, ExecuteOptions, ReadOptions, WriteCounts, WriteOptions } from "./io-options.ts";
import type { RowOf, Schema, SchemaType, ValueOf } from "./schema.ts";
import { type ParamSpec, Task } from "./task.ts";
import type { TaskOptions } from "./task-options.ts";

/** A path, a glob or a URL, or a task that gives one. */
export type LocationInput = string | URL | Task<string | URL>;

/** A value, or a task that gives it, at any depth. */
type Deferred<T> =
  | Task<T>
  // biome-ignore lint/complexity/noBannedTypes: any function is left as it is
  | (T extends Function | Task<unknown> ? T : T extends object ? { [K in keyof T]: Deferred<T[K]> } : T);

/** A connector's options may be tasks. Those that shape the graph may not. */
type Given<O> = {
  [K in keyof O]: K extends "id" | "after" | "triggers" | "schema" | "every" | "effect" | "tables"
    ? O[K]
    : Deferred<O[K]>;
};

/** A DuckDB query. An interpolated task of rows is a table; any other task or value is a bound parameter. */
export function sql<R = Row>(strings: TemplateStringsArray, ...values: unknown[]): Task<Rows<R>> {
  if (!Array.isArray(strings)) throw new KirkeError("usage", "sql is a template tag: write sql`select …`");
  // The raw text keeps a regular expression's backslashes; only the template's own escapes are undone.
  const text = (strings.raw ?? strings).map((part) => part.replace(/\\([\\`]|\$(?=\{))/g, "$1"));
  return new Task({ kind: "sql", strings: text, values });
}

/** The whole of a file, as text or as bytes. */
export function read(location: LocationInput, options: Given<ReadOptions> & { format: "text" }): Task<string>;
export function read(location: LocationInput, options: Given<ReadOptions> & { format: "bytes" }): Task<Uint8Array>;
/** The rows at a location, checked against a schema. */
export function read<const S extends Schema>(
  location: LocationInput,
  options: Given<Omit<ReadOptions, "schema">> & { schema: S },
): Task<Rows<RowOf<S>>>;
/** The rows at a location. */
export function read<R = Row>(location: LocationInput, options?: Given<ReadOptions>): Task<Rows<R>>;
export function read(location: LocationInput, options?: object): Task<unknown> {
  return new Task({ kind: "read", location }, options);
}

/** Writes rows, and gives the rows as they were stored. */
export function write<R = Row>(
  rows: unknown,
  location: LocationInput,
  options: Given<WriteOptions> & { returning: true | readonly string[] },
): Task<Rows<R>>;
/** Writes rows or a value, all or nothing. A record of tasks loads related tables in one transaction. */
export function write(rows: unknown, location: LocationInput, options?: Given<WriteOptions>): Task<WriteCounts>;
export function write(rows: unknown, location: LocationInput, options?: object): Task<unknown> {
  return new Task({ kind: "write", input: rows, location }, options);
}

/** Copies a table, a file or a whole database. */
export function copy(from: LocationInput, to: LocationInput, options?: Given<CopyOptions>): Task<WriteCounts> {
  return new Task({ kind: "copy", from, to }, options);
}

/** Runs SQL in a database, in one transaction. The result's `rows` counts the rows that it changed. */
export function execute(
  location: LocationInput,
  statements: Deferred<string | readonly string[]>,
  options?: Given<ExecuteOptions>,
): Task<WriteCounts> {
  return new Task({ kind: "execute", location, statements }, options);
}

type ParamOptions = Pick<ParamSpec, "env" | "secret" | "description"> & { id?: string };
type Widened<D> = D extends string ? string : D extends number ? number : D extends boolean ? boolean : D;

/** A run-time input and a command-line flag. With no default it is required. */
export function param<const T extends SchemaType>(
  options: ParamOptions & { type: T; default?: ValueOf<T> },
): Task<ValueOf<T>>;
export function param<D = string>(options?: ParamOptions & { default?: D }): Task<Widened<D>>;
export function param({ id, ...spec }: ParamOptions & Omit<ParamSpec, "kind"> = {}): Task<unknown> {
  return new Task({ ...spec, kind: "param" }, { id });
}

/** Replaces text in every string value, nested ones too. */
export function converter<T>(
  rows: Task<T> | T,
  { from, to, ...options }: TaskOptions & { from: Deferred<string>; to: Deferred<string> },
): Task<T> {
  return new Task({ kind: "convert", input: rows, from, to }, options);
}

/** Several inputs as one table, in order: rows are joined by column name, and documents make a list. */
export function concat(inputs: readonly unknown[], options?: TaskOptions): Task<Rows> {
  return new Task({ kind: "concat", input: inputs }, options);
}
