import { KirkeError } from "../../../../common/error.ts";
import type { TableName } from "../../schema/model.ts";

/** A row, with each value as text. */
export type Texts = (string | null)[];

/** One connection and its transaction. */
export interface Driver {
  /** The same for two connections to one database of one server. */
  readonly identity?: string;
  /** Runs a statement, and gives the count of rows that it changed. */
  run(sql: string): Promise<number>;
  /** The rows of a small query, as text. */
  texts(sql: string): Promise<Texts[]>;
  /** Runs the user's SQL, which may be several statements if there are no parameters. */
  execute(sql: string, params: readonly unknown[]): Promise<number>;
  /** Stands in for `withSavepoint`. `work` writes to `table`, which it also makes if `creates` is set. */
  attempt?<T>(work: () => Promise<T>, table: TableName, creates: boolean): Promise<T>;
  /** Makes the work permanent. A write calls `commitWrite` instead, which tells the run first. */
  commit(): Promise<void>;
  /** A name for this transaction's snapshot, which another session takes as `Intent.snapshot`. */
  exportSnapshot?(): Promise<string | undefined>;
}

/** A failure after which a transaction cannot go on, so that no other way of loading the rows may be tried. */
export class FatalError extends KirkeError {}

/** An expected failure as a `FatalError`. Nothing is tried again after any other. */
export function fatal(error: unknown): unknown {
  if (!(error instanceof KirkeError)) return error;
  return Object.assign(new FatalError(error.code, error.message, { cause: error.cause }), error);
}

/** Runs `work`, and undoes it if it fails. */
export async function withSavepoint<T>(driver: Pick<Driver, "run">, work: () => Promise<T>): Promise<T> {
  await driver.run("savepoint kirke");
  try {
    const result = await work();
    await driver.run("release savepoint kirke");
    return result;
  } catch (error) {
    await driver.run("rollback to savepoint kirke").catch(() => Promise.reject(fatal(error)));
    throw error;
  }
}

/** The count of the rows of what can follow FROM. */
export async function countRows(driver: Pick<Driver, "texts">, from: string): Promise<number> {
  return Number((await driver.texts(`select count(*) from ${from}`))[0]![0]);
}
