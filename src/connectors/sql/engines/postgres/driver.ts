import type pg from "pg";
import { KirkeError } from "../../../../common/error.ts";
import type { ConnectorContext } from "../../../connector.ts";
import type { Location } from "../../../location.ts";
import { plainParam } from "../../read/params.ts";
import type { Driver, Texts } from "../contract/driver.ts";
import type { ChangeKey } from "../contract/editor.ts";
import type { Intent, SessionContext } from "../session.ts";
import { type Connection, postgresError } from "./connect/connect.ts";
import { beginSql, type PostgresServer, studyServer, versionOf } from "./transaction.ts";

const bound = (value: unknown): unknown => (Array.isArray(value) ? value.map(bound) : plainParam(value));

export class PostgresDriver implements Driver {
  readonly location: Location;
  readonly intent: Intent;
  readonly io: ConnectorContext;
  readonly client: pg.Client;
  readonly searchPath: Connection["searchPath"];
  /** The server's major version, such as 9.6 or 15. */
  version = 0;
  server!: PostgresServer;
  identity: string | undefined;
  /** The commit was sent, and an abort must no longer cut it off. */
  committing = false;
  /** The write has so many tables that it saves locks where it can. */
  savesLocks = false;
  /** The tables that other connections build, which a rollback does not remove. */
  readonly reserved: string[] = [];
  /** For each foreign key that is out of force, the step that puts it back and throws if a row breaks it. */
  readonly suspendedKeys: ((change: ChangeKey) => Promise<void>)[] = [];

  constructor({ location, intent, io }: SessionContext, { client, searchPath }: Connection) {
    this.location = location;
    this.intent = intent;
    this.io = io;
    this.client = client;
    this.searchPath = searchPath;
  }

  async begin(): Promise<void> {
    this.version = await versionOf(this);
    await this.restart({ ending: "" });
  }

  /** Ends the transaction with `ending`, and begins one that has locked the tables in `lock` before it takes its snapshot. */
  async restart(how: { ending?: string; mode?: string; lock?: readonly string[] } = {}): Promise<void> {
    const { ending = "rollback", mode, lock = [] } = how;
    await this.run(`${ending};${beginSql(this, mode)}`);
    if (lock.length > 0) await this.run(`lock ${lock.map((table) => `only ${table}`)} in access share mode`);
    this.server = await studyServer(this);
    this.identity = this.server.identity;
  }

  /** `sql` if the server has this version or a later one. */
  since(version: number, sql: string, otherwise: string): string {
    return this.version >= version ? sql : otherwise;
  }

  /** Runs a read, and lets go of the locks that it took. */
  async briefly<T>(read: () => Promise<T>): Promise<T> {
    await this.run("savepoint kirke_read");
    const result = await read();
    await this.run("rollback to kirke_read; release kirke_read");
    return result;
  }

  async #results(text: string, params?: readonly unknown[]): Promise<pg.QueryArrayResult[]> {
    // With `params`, even none, the extended protocol makes sure that the text is one statement.
    const config = { text, rowMode: "array", values: params?.map(bound), queryMode: params && "extended" } as const;
    return [await this.client.query(config).catch((error) => Promise.reject(postgresError(error)))].flat();
  }

  async query(sql: string, params?: readonly unknown[]): Promise<pg.QueryArrayResult> {
    return (await this.#results(sql, params)).at(-1)!;
  }

  async run(sql: string): Promise<number> {
    return (await this.query(sql)).rowCount ?? 0;
  }

  async texts(sql: string): Promise<Texts[]> {
    return (await this.query(sql)).rows;
  }

  /** The values of a query of one column that has no NULLs. */
  async values(sql: string): Promise<string[]> {
    return (await this.query(sql)).rows.flat();
  }

  async execute(sql: string, params: readonly unknown[]): Promise<number> {
    const results = await this.#results(sql, params.length > 0 ? params : undefined);
    return results.reduce((sum, { command, rowCount }) => sum + (command === "SELECT" ? 0 : (rowCount ?? 0)), 0);
  }

  async exportSnapshot(): Promise<string | undefined> {
    return this.server.standby && this.version < 10 ? undefined : (await this.values("select pg_export_snapshot()"))[0];
  }

  async commit(): Promise<void> {
    this.committing = true;
    const { command } = await this.query("commit");
    if (command !== "COMMIT") throw new KirkeError("io", "the server rolled the transaction back");
  }
}
