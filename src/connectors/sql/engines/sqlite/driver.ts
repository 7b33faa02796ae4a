import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";
import { setImmediate as turn } from "node:timers/promises";
import { KirkeError, messageOf } from "../../../../common/error.ts";
import { retry } from "../../../../common/retry.ts";
import { INERT, plainParam, refuseParamCount } from "../../read/params.ts";
import type { Driver, Texts } from "../contract/driver.ts";
import type { SessionContext } from "../session.ts";
import type { VirtualTable } from "./virtual.ts";

const [BUSY, CONSTRAINT, MISMATCH] = [5, 19, 20];
const BUSY_MS = 30_000;

const resultCode = (error: unknown): number => ((error as { errcode?: number }).errcode ?? 1) & 0xff;

export function sqliteError(cause: unknown): KirkeError {
  if (cause instanceof KirkeError) return cause;
  const code = resultCode(cause);
  const column = /constraint failed: [^,]*\.([^,]+)$/.exec(messageOf(cause))?.[1];
  const hint = code === BUSY ? "Another program is using the file. Close it, or try again." : undefined;
  return new KirkeError(
    code === CONSTRAINT || code === MISMATCH ? "data" : code === 1 || code === 25 ? "task" : "io",
    messageOf(cause),
    { column, hint, cause },
  );
}

export function guarded<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw sqliteError(error);
  }
}

export function bound(given: unknown): SQLInputValue {
  const value = plainParam(given);
  return typeof value === "boolean" || Number.isSafeInteger(value) ? BigInt(value as number) : (value as SQLInputValue);
}

/** SQLite takes a missing parameter for NULL, so the placeholders are counted. */
function boundFor({ sourceSQL }: StatementSync, params: readonly unknown[]): SQLInputValue[] {
  let count = 0;
  for (const [, number] of sourceSQL.replace(INERT, "").matchAll(/\?(\d*)/g))
    count = number ? Math.max(count, Number(number)) : count + 1;
  refuseParamCount(count, params);
  return params.map(bound);
}

export class SqliteDriver implements Driver {
  readonly #database: DatabaseSync;
  readonly context: SessionContext;
  /** Those that the file had when the transaction began. */
  virtual: readonly VirtualTable[] = [];

  constructor(database: DatabaseSync, context: SessionContext) {
    this.#database = database;
    this.context = context;
  }

  /** Waits for another program's lock without stopping the event loop. */
  patiently(sql: string): Promise<void> {
    const deadline = Date.now() + BUSY_MS;
    return retry(() => this.exec(sql), {
      signal: this.context.io.signal,
      afterError: (error) => (resultCode((error as Error).cause) === BUSY && Date.now() < deadline ? 25 : undefined),
    });
  }

  exec(sql: string): void {
    guarded(() => this.#database.exec(sql));
  }

  prepare(sql: string): StatementSync {
    const statement = guarded(() => this.#database.prepare(sql));
    // SQLite would run the first statement and say nothing of the rest.
    if (/[^\s;]/.test(sql.slice(sql.indexOf(statement.sourceSQL) + statement.sourceSQL.length).replace(INERT, ""))) {
      throw new KirkeError("usage", "only one statement can stand here");
    }
    statement.setReturnArrays(true);
    statement.setReadBigInts(true);
    return statement;
  }

  *iterate(statement: StatementSync, params: readonly unknown[]): Generator<unknown[]> {
    try {
      yield* statement.iterate(...boundFor(statement, params)) as Iterable<never>;
    } catch (error) {
      throw sqliteError(error);
    }
  }

  rows(sql: string, ...params: string[]): Texts[] {
    const rows = guarded(() => this.prepare(sql).all(...params)) as unknown as unknown[][];
    return rows.map((row) => row.map((value) => (value === null ? null : String(value))));
  }

  /** The first value of a query's first row, if it has one. */
  value(sql: string, ...params: string[]): string | undefined {
    return this.rows(sql, ...params)[0]?.[0] ?? undefined;
  }

  async run(sql: string): Promise<number> {
    this.context.io.signal.throwIfAborted();
    return Number(guarded(() => this.#database.prepare(sql).run().changes));
  }

  async texts(sql: string): Promise<Texts[]> {
    return this.rows(sql);
  }

  async execute(sql: string, params: readonly unknown[]): Promise<number> {
    const changes = (): number => Number(this.value("select total_changes()"));
    const before = changes();
    const statement = params.length > 0 ? this.prepare(sql) : undefined;
    guarded(() => (statement ? statement.run(...boundFor(statement, params)) : this.#database.exec(sql)));
    await turn();
    return changes() - before;
  }

  async commit(): Promise<void> {
    if (this.#database.isTransaction) await this.patiently("commit");
  }
}
