import { randomUUID } from "node:crypto";
import { withFailpoints } from "../../../../common/failpoint.ts";
import type { Dialect } from "./dialect.ts";
import { countRows, type Driver } from "./driver.ts";

/** How a session makes its commit known to a later run. A token is JSON, and is kept in the state folder. */
export interface CommitTokens {
  /** Called before the session changes anything, if doing its work twice would add to it. */
  expect(): Promise<void>;
  /** Called just before the commit. Gives the token, if one is expected. */
  issue(): Promise<unknown>;
  /** Whether the commit happened, or undefined if that cannot be known. It gives the same answer until `forget`. */
  committed(token: unknown): Promise<boolean | undefined>;
  /** Removes what the database holds for a token. */
  forget(token: unknown): Promise<void>;
}

/** The table of marks. A mark goes once its outcome is in the state folder, and the table goes with its last mark. */
export const LOADS = "kirke_loads";

/** A mark whose state folder was lost is removed at this age. */
const KEPT_MS = 90 * 86_400_000;

/** The id of a mark. State of format 1 can also name the tables that a write made, whose presence shows the commit. */
export type Mark = { load: string } | { created: string[] };

export const isMark = (token: unknown): token is { load: string } => "load" in Object(token);

/** Commit tokens for an engine that cannot be asked about a past transaction: the write marks a row in its own. */
export class Marks<D extends Driver = Driver> implements CommitTokens {
  protected id: string | undefined;
  protected readonly driver: D;
  readonly #dialect: Dialect;
  readonly #allNames: () => Promise<string[]>;

  /** `allNames` gives the names of all tables, Kirke's own among them. */
  constructor(driver: D, dialect: Dialect, allNames: () => Promise<string[]>) {
    this.driver = driver;
    this.#dialect = dialect;
    this.#allNames = allNames;
  }

  protected get table(): string {
    return this.#dialect.newTable(LOADS).sql;
  }

  protected async hasTable(): Promise<boolean> {
    return (await this.#allNames()).includes(LOADS);
  }

  protected async makeTable(options = ""): Promise<void> {
    const columns = "id char(36) primary key, at_ms bigint, done integer";
    if (!(await this.hasTable()))
      await this.driver.run(`create table if not exists ${this.table} (${columns}) ${options}`);
  }

  async expect(id: string = randomUUID()): Promise<void> {
    await withFailpoints("mark.open", async () => {
      await this.makeTable();
      await this.driver.run(`insert into ${this.table} values ('${id}', ${Date.now()}, 0)`);
    });
    this.id = id;
  }

  async issue(): Promise<object | undefined> {
    if (!this.id) return undefined;
    await this.driver.run(`update ${this.table} set done = 1 where id = '${this.id}'`);
    return { load: this.id } satisfies Mark;
  }

  async committed(token: Mark): Promise<boolean | undefined> {
    const names = await this.#allNames();
    if ("created" in token) return token.created.every((name) => names.includes(name));
    const mark = `${this.table} where id = ${this.#dialect.literal(token.load)} and done = 1`;
    return names.includes(LOADS) && (await countRows(this.driver, mark)) > 0;
  }

  async forget(token: Mark): Promise<void> {
    if (!("load" in token) || !(await this.hasTable())) return;
    // Deleting by the key alone does not wait for the marks of other runs.
    const remove = (id: string): Promise<number> =>
      this.driver.run(`delete from ${this.table} where id = ${this.#dialect.literal(id)}`);
    await withFailpoints("mark.remove", async () => {
      // Reading first would need a stronger lock later, which deadlocks with a run that waits to drop the table.
      await remove(token.load);
      for (const [id] of await this.driver.texts(`select id from ${this.table} where ${this.staleSql()}`))
        await remove(id!);
    });
    await withFailpoints("mark.drop-table", () => this.dropIfEmpty());
  }

  protected staleSql(): string {
    return `at_ms < ${Date.now() - KEPT_MS}`;
  }

  protected async dropIfEmpty(): Promise<void> {
    if ((await countRows(this.driver, this.table)) === 0) await this.driver.run(`drop table ${this.table}`);
  }
}
