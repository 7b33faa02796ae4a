import type { ResultSetHeader } from "mysql2";
import { KirkeError } from "../../../../common/error.ts";
import { hasStatement, plainParam } from "../../read/params.ts";
import type { TableName } from "../../schema/model.ts";
import type { Dialect } from "../contract/dialect.ts";
import { type Driver, fatal, withSavepoint } from "../contract/driver.ts";
import type { SessionContext } from "../session.ts";
import { definitionsOf } from "./catalog/definition.ts";
import { privilegesOf } from "./catalog/privileges.ts";
import { MysqlConnection } from "./connect/connect.ts";
import type { Server } from "./connect/settings.ts";
import { mysqlDialect } from "./dialect.ts";
import { SchemaChanges } from "./schema-changes.ts";
import { Snapshot } from "./snapshot.ts";
import { undoOfCopy } from "./table-copies.ts";

/** A time is spelled as MySQL takes it, which is in UTC and with no mark of that. */
export function bound(given: unknown): unknown {
  const value = plainParam(given);
  if (value instanceof Uint8Array) return Buffer.from(value);
  return given instanceof Date ? (value as string).replace("T", " ").slice(0, -1) : value;
}

/** A connection's transaction, with the two things that MySQL's own leaves out: a snapshot of every table, and DDL. */
export class MysqlDriver extends MysqlConnection implements Driver {
  readonly context: SessionContext;
  readonly server: Server;
  readonly dialect: Dialect;
  readonly identity: string;
  readonly snapshot: Snapshot = new Snapshot(this);
  readonly changes: SchemaChanges = new SchemaChanges(this);
  /** These two ask the server only once for each answer. */
  readonly hasPrivilege: ReturnType<typeof privilegesOf> = privilegesOf(this);
  readonly definitionOf: ReturnType<typeof definitionsOf> = definitionsOf(this);
  /** The commit was sent, and an abort must no longer cut it off. */
  committing = false;
  #utc = false;

  constructor({ client }: MysqlConnection, server: Server, context: SessionContext) {
    super(client);
    this.context = context;
    this.server = server;
    this.dialect = mysqlDialect(server);
    this.identity = server.identity;
  }

  async useUtc(): Promise<void> {
    if (!this.#utc) await this.run("set time_zone = '+00:00'");
    this.#utc = true;
  }

  /** The names of all tables, Kirke's own among them. */
  allNames(): Promise<string[]> {
    return this.values("show tables");
  }

  async execute(sql: string, params: readonly unknown[]): Promise<number> {
    if (hasStatement(sql, "create(?! temporary)|alter|drop(?! temporary)|truncate|rename"))
      this.context.io.notice(
        "MySQL commits at each change of the schema, so a later failure does not undo what came before one",
      );
    // A date is bound as its time in UTC.
    if (params.some((param) => param instanceof Date)) await this.useUtc();
    const results = await this.send<Partial<ResultSetHeader>[]>(
      sql,
      params.length > 0 ? { values: params.map(bound) } : {},
    );
    return [results].flat().reduce((sum, { affectedRows = 0 }) => sum + Number(affectedRows), 0);
  }

  async attempt<T>(work: () => Promise<T>, { sql }: TableName, creates: boolean): Promise<T> {
    if (this.context.io.dryRun || !(creates || this.changes.fills.has(sql))) return withSavepoint(this, work);
    if (creates) await this.useUtc();
    const undo = creates ? ["rollback", `drop table if exists ${sql}`] : await undoOfCopy(this, sql);
    try {
      return await work();
    } catch (error) {
      for (const statement of undo) await this.run(statement).catch(() => Promise.reject(fatal(error)));
      throw error;
    }
  }

  async commit(): Promise<void> {
    this.committing = true;
    await this.run("commit");
    if (!(await this.changes.apply(this.changes.pending)))
      throw new KirkeError("io", "a table was dropped or changed before the one that was built got its name");
  }
}
