import type { Connection, ResultSetHeader } from "mysql2";
import { KirkeError } from "../../../graph/error.ts";
import type { Column, Table } from "../../../staging/table.ts";
import type { Io } from "../../connector.ts";
import type { Location } from "../../location.ts";
import type { Fitted } from "../fit.ts";
import { checkForeignKeys, foreignKeySql } from "../foreign-keys.ts";
import type { ColumnDef, Extra, ForeignKey, NativeType, Selection, TableDef, TableName, Wire } from "../model.ts";
import { BUILDING, mysqlName, workName } from "../names.ts";
import { hasStatement } from "../params.ts";
import { finishRenames, forgetLater, type Rename } from "../receipts.ts";
import { type Intent, type KeyPlan, type Load, ORDINAL, Session, type TypeHints } from "../session.ts";
import { DAY } from "./begin.ts";
import { describeMysql, mysqlForeignKeys, mysqlObjects, mysqlTables } from "./catalog.ts";
import { connect, mysqlError, sever } from "./connect.ts";
import { mysqlIndexes } from "./indexes.ts";
import { loadMysql } from "./load.ts";
import { bound, mysqlWire, readMysql } from "./read.ts";
import { fitMysql, mysqlType } from "./types.ts";

/**
 * MySQL commits at every change of the schema. So a new table is built under another name and renamed at the end, with
 * all the others in one statement, and a failed write takes back by hand what it added.
 */
export class MysqlSession extends Session {
  readonly engine = "mysql";
  readonly inline = ["primary"] as const;
  override foldsCase = false;
  connection: Connection;
  database = "";
  mariadb = false;
  localInfile = false;
  collations = new Set<string>();
  /** The commit was sent, and an abort must no longer cut it off. */
  committing = false;
  #renames: Rename[] = [];
  readonly #undo: string[] = [];
  #utc = false;

  constructor(location: Location, intent: Intent, io: Io, connection: Connection) {
    super(location, intent, io);
    this.connection = connection;
  }

  async useUtc(): Promise<void> {
    if (!this.#utc) await this.run("set time_zone = '+00:00'");
    this.#utc = true;
  }

  call<T>(start: (done: (error: unknown, result: T) => void) => void): Promise<T> {
    return new Promise<T>((resolve, reject) =>
      start((error, result) => (error ? reject(error) : resolve(result))),
    ).catch((error) => Promise.reject(mysqlError(error)));
  }

  async run(sql: string): Promise<number> {
    return (await this.call<ResultSetHeader>((done) => this.connection.query(sql, done))).affectedRows;
  }

  async texts(sql: string): Promise<(string | null)[][]> {
    const rows = await this.call<unknown>((done) => this.connection.query({ sql, rowsAsArray: true }, done));
    return (rows as unknown[][]).map((row) => row.map((value) => (value === null ? null : String(value))));
  }

  async execute(sql: string, params: readonly unknown[]): Promise<number> {
    if (hasStatement(sql, "create(?! temporary)|alter|drop(?! temporary)|truncate|rename")) {
      this.io.notice(
        "MySQL commits at each change of the schema, so a later failure does not undo what came before one",
      );
    }
    const { connection } = this;
    const results = await this.call<unknown>((done) =>
      params.length > 0 ? connection.execute(sql, params.map(bound) as never, done) : connection.query(sql, done),
    );
    return ([results].flat() as Partial<ResultSetHeader>[]).reduce(
      (sum, { affectedRows = 0 }) => sum + Number(affectedRows),
      0,
    );
  }

  override quote(name: string): string {
    return `\`${name.replaceAll("`", "``")}\``;
  }

  /** Whether a backslash escapes depends on the server's mode, so text with one goes as hex digits. */
  override literal(text: string): string {
    return text.includes("\\") ? `_utf8mb4 x'${Buffer.from(text).toString("hex")}'` : super.literal(text);
  }

  override fitName(name: string): string {
    return mysqlName(name);
  }

  tables(): Promise<TableName[]> {
    return mysqlTables(this);
  }

  async allNames(): Promise<string[]> {
    return (await this.texts("show tables")).flat() as string[];
  }

  describe(tables: readonly TableName[]): Promise<TableDef[]> {
    return describeMysql(this, tables);
  }

  foreignKeys(tables: readonly TableName[], inbound: boolean): Promise<ForeignKey[]> {
    return mysqlForeignKeys(this, tables, inbound);
  }

  otherObjects(): Promise<Extra[]> {
    return mysqlObjects(this);
  }

  async takenNames(): Promise<string[]> {
    const sql =
      "select constraint_name from information_schema.referential_constraints where constraint_schema = database()";
    return (await this.texts(sql)).flat() as string[];
  }

  read(selection: Selection, part?: string): Promise<Table> {
    return readMysql(this, selection, part);
  }

  override wire(table: TableDef): Wire {
    return mysqlWire(this, table);
  }

  /** A table is built under this name, by the session that holds the server's lock of the same name. */
  #workName(name: string): string {
    return workName(JSON.stringify([this.database, name]));
  }

  override async lock(names: readonly string[]): Promise<void> {
    if (this.io.dryRun || names.length === 0) return;
    const mine = names.map((name) => this.#workName(name)).sort();
    const [got] = await this.texts(`select ${mine.map((name) => `get_lock('${name}', ${DAY})`).join(" + ")}`);
    if (Number(got![0]) !== mine.length)
      throw new KirkeError("io", "another run has been writing to the same table for a day");
    // MySQL 8 reads its catalog from the transaction's snapshot too, which must not be older than the locks.
    await this.run("commit");
    // What a killed run left is known by its lock being free.
    for (const name of (await this.allNames()).filter((name) => BUILDING.test(name))) {
      if ((await this.texts(`select get_lock('${name}', 0)`))[0]![0] !== "1") continue;
      await this.#unchecked(() => this.run(`drop table if exists ${name}`));
      await this.run(`do release_lock('${name}')`);
    }
  }

  async #unchecked(work: () => Promise<unknown>): Promise<void> {
    await this.run("set foreign_key_checks = 0");
    await work();
    await this.run("set foreign_key_checks = 1");
  }

  override buildsApart(): boolean {
    return true;
  }

  override building({ name, sql }: TableName): string {
    const work = this.#workName(name);
    this.#undo.push(`drop table if exists ${work}`);
    if (!this.#renames.some((rename) => rename.work === work)) this.#renames.push({ work, to: { name, sql } });
    return work;
  }

  override async attemptNew<T>(table: TableName, work: () => Promise<T>): Promise<T> {
    if (this.io.dryRun) return this.attempt(work);
    await this.useUtc();
    try {
      return await work();
    } catch (error) {
      await this.run("rollback")
        .then(() => this.run(`drop table if exists ${table.sql}`))
        .catch(() => Object.assign(error!, { final: true }));
      throw error;
    }
  }

  override async addColumn(table: TableDef, column: ColumnDef, sql: string): Promise<void> {
    await super.addColumn(table, column, sql);
    this.#undo.push(`alter table ${table.sql} drop column ${this.quote(column.name)}`);
  }

  typeFor(column: Column, hints: TypeHints): NativeType {
    return mysqlType(column, hints, this);
  }

  override fit(reference: string, column: Column, type: NativeType): Fitted {
    return fitMysql(reference, column, type, this);
  }

  override takes({ engine, columns }: Wire): boolean {
    // MySQL can change a number in JSON that it printed itself, so such a column must be checked.
    return engine === "mysql" && this.localInfile && (this.mariadb || columns.every(({ type }) => type !== "JSON"));
  }

  load(load: Load): Promise<number> {
    return loadMysql(this, load);
  }

  async ordinalSql(): Promise<string> {
    return `${ORDINAL} bigint not null auto_increment primary key`;
  }

  identitySql(): string {
    return "auto_increment";
  }

  override defaultSql(column: ColumnDef): string | undefined {
    const { default: given, type } = column;
    if (given?.clock) return given.clock === "now" ? `current_timestamp(${type.digits ?? 0})` : "(current_date)";
    const sql = super.defaultSql(column);
    return sql && /text|json/.test(type.type) ? `(${sql})` : sql;
  }

  override tableOptions({ columns }: TableDef): string {
    const next = columns.find(({ identity }) => identity)?.identity?.next;
    return `engine = InnoDB${next ? ` auto_increment = ${BigInt(next)}` : ""}`;
  }

  override indexStatements(table: TableDef): string[] {
    return mysqlIndexes(this, table);
  }

  /** Allowed to join by hash, MariaDB does so even where there is an index, and reads the whole table. */
  override async prepareBatch(_batch: string, _key: readonly string[], indexed: boolean): Promise<void> {
    if (this.mariadb) await this.run(`set join_cache_level = ${indexed ? 2 : 4}`);
  }

  override differs(a: string, b: string, { holds }: NativeType): string {
    return ["VARCHAR", "JSON"].includes(holds)
      ? `not (cast(${a} as binary) <=> cast(${b} as binary))`
      : `not (${a} <=> ${b})`;
  }

  override updateSql(table: string, batch: string, columns: readonly string[], on: string, where: string): string {
    const set = columns.map((name) => `t.${this.quote(name)} = s.${this.quote(name)}`);
    return `update ${batch} as s join ${table} as t on ${on} set ${set.join(", ")} where ${where}`;
  }

  // As a subquery, MariaDB may choose to read the whole table once.
  override unmatchedSql(batch: string, table: string, on: string, key: string): string {
    return `${batch} as s left join ${table} as t on ${on} where t.${this.quote(key)} is null`;
  }

  protected override rowId({ columns }: TableDef): string {
    const numbered = columns.find(({ identity }) => identity);
    if (numbered) return this.quote(numbered.name);
    throw new KirkeError(
      "usage",
      "returning needs the rows to have the primary key, or the table to have an AUTO_INCREMENT column",
    );
  }

  async holdKeys(
    { create, suspend, all }: KeyPlan,
    change: (key: ForeignKey, sql: string) => Promise<void>,
  ): Promise<() => Promise<void>> {
    const off = suspend.length > 0 || this.intent.unchecked;
    if (create.length > 0 || off) await this.run("set foreign_key_checks = 0");
    for (const [table, keys] of Map.groupBy(create, (key) => key.table.sql)) {
      await change(keys[0]!, `alter table ${table} ${keys.map((key) => `add ${foreignKeySql(this, key)}`).join(", ")}`);
    }
    if (create.length > 0 && !off) await this.run("set foreign_key_checks = 1");
    return () => checkForeignKeys(this, off ? all : all.filter((key) => create.includes(key)));
  }

  /** InnoDB moves its counter past each id that it is given. */
  async advance(): Promise<void> {}

  override async expectReceipt(created?: string[]): Promise<void> {
    // A user who may not make the table of loads still gets the write, only with no answer after a crash.
    await super
      .expectReceipt(created)
      .catch((error) => ([1044, 1142].includes(error.cause?.errno) ? undefined : Promise.reject(error)));
  }

  override async committed(given: unknown): Promise<boolean | undefined> {
    // The writer holds its tables' locks for as long as it may still rename them.
    const { created = [], renames = [] } = given as { created?: string[]; renames?: Rename[] };
    for (const name of [...created, ...renames.map(({ to }) => to.name)]) {
      if ((await this.texts(`select get_lock('${this.#workName(name)}', 10)`))[0]![0] !== "1") return undefined;
    }
    await this.run("commit");
    return super.committed(given);
  }

  /** The receipt names the new tables, so that the next run can rename them if this one ends right after the commit. */
  override async commit(): Promise<void> {
    const made = this.#renames.length > 0 ? await this.allNames() : [];
    this.#renames = this.#renames.filter(({ work }) => made.includes(work));
    if (this.receipt && "load" in this.receipt) this.receipt.renames = this.#renames;
    await super.commit();
  }

  protected async finish(): Promise<void> {
    this.committing = true;
    await this.run("commit");
    if (!(await finishRenames(this, this.#renames)))
      throw new KirkeError("io", "a new table was dropped before it got its name");
  }

  /** Takes back what a rollback does not, on a new connection, since this one may be in the middle of anything. */
  async abandon(): Promise<void> {
    if (this.committing) return;
    if (this.receipt && "load" in this.receipt) forgetLater(this, this.receipt.load);
    const { threadId } = this.connection;
    sever(this.connection);
    if (this.#undo.length === 0 && !this.io.signal.aborted) return;
    this.connection = await connect(this.location, this.intent, { signal: AbortSignal.timeout(5000), conceal() {} });
    await this.run(`kill ${threadId}`).catch(() => {});
    await this.run("set foreign_key_checks = 0, lock_wait_timeout = 30");
    for (const { work } of this.#renames) await this.run(`do get_lock('${work}', 30)`);
    for (const sql of this.#undo.toReversed()) await this.run(sql);
  }
}
