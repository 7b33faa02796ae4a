import { randomUUID } from "node:crypto";
import { withFailpoints } from "../../../common/failpoint.ts";
import type { Session } from "../engines/session.ts";

/** How a session makes its commit known to a later run. A receipt is JSON, and is kept in the state folder. */
export interface CommitTokens {
  /** Called before the session changes anything, if doing its work twice would add to it. */
  expect(): Promise<void>;
  /** Called just before the commit. Gives the receipt, if one is expected. */
  issue(): Promise<unknown>;
  /** Whether the commit happened, or undefined if that cannot be known. It gives the same answer until `forget`. */
  committed(receipt: unknown): Promise<boolean | undefined>;
  /** Removes what the database holds for a receipt. */
  forget(receipt: unknown): Promise<void>;
}

/** The table of marks. A mark goes once its outcome is in the state folder, and the table goes with its last mark. */
export const LOADS = "kirke_loads";

/** A mark whose state folder was lost is removed at this age. */
const KEPT_MS = 90 * 86_400_000;

/** The id of a mark. State of format 1 can also name the tables that a write made, whose presence shows the commit. */
export type Mark = { load: string } | { created: string[] };

export const isMark = (receipt: unknown): receipt is { load: string } => "load" in Object(receipt);

/** Commit tokens for an engine that cannot be asked about a past transaction: the write marks a row in its own. */
export class Marks implements CommitTokens {
  protected readonly tableOptions: string = "";
  protected id: string | undefined;
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  protected get table(): string {
    return this.#session.newTable(LOADS).sql;
  }

  protected async hasTable(): Promise<boolean> {
    return (await this.#session.allNames()).includes(LOADS);
  }

  async expect(id: string = randomUUID()): Promise<void> {
    const columns = "id char(36) primary key, at_ms bigint, done integer";
    await withFailpoints("mark.open", async () => {
      if (!(await this.hasTable()))
        await this.#session.run(`create table if not exists ${this.table} (${columns}) ${this.tableOptions}`);
      await this.#session.run(`insert into ${this.table} values ('${id}', ${Date.now()}, 0)`);
    });
    this.id = id;
  }

  async issue(): Promise<object | undefined> {
    if (!this.id) return undefined;
    await this.#session.run(`update ${this.table} set done = 1 where id = '${this.id}'`);
    return { load: this.id } satisfies Mark;
  }

  async committed(receipt: Mark): Promise<boolean | undefined> {
    const session = this.#session;
    const names = await session.allNames();
    if ("created" in receipt) return receipt.created.every((name) => names.includes(name));
    const mark = `${this.table} where id = ${session.literal(receipt.load)} and done = 1`;
    return names.includes(LOADS) && (await session.count(mark)) > 0;
  }

  async forget(receipt: Mark): Promise<void> {
    const session = this.#session;
    if (!("load" in receipt) || !(await this.hasTable())) return;
    await withFailpoints("mark.remove", async () => {
      // Deleting by the key alone does not wait for the marks of other runs.
      const stale = await session.texts(`select id from ${this.table} where ${this.staleSql()}`);
      for (const id of [receipt.load, ...stale.flat()])
        await session.run(`delete from ${this.table} where id = ${session.literal(id!)}`);
    });
    await withFailpoints("mark.drop-table", () => this.dropIfEmpty());
  }

  protected staleSql(): string {
    return `at_ms < ${Date.now() - KEPT_MS}`;
  }

  protected async dropIfEmpty(): Promise<void> {
    if ((await this.#session.count(this.table)) === 0) await this.#session.run(`drop table ${this.table}`);
  }
}
