import type { Connection, ResultSetHeader } from "mysql2";
import { KirkeError } from "../../../../common/error.ts";
import type { Column, Table } from "../../../../staging/table.ts";
import type { ConnectorContext } from "../../../connector.ts";
import type { Location } from "../../../location.ts";
import { hasStatement } from "../../read/params.ts";
import { checkForeignKeys } from "../../schema/foreign-keys.ts";
import type {
  BulkStream,
  ColumnDef,
  Extra,
  ForeignKey,
  NativeType,
  Selection,
  TableChoice,
  TableDef,
  TableName,
  TargetTrigger,
} from "../../schema/model.ts";
import { BUILDING, mysqlName } from "../../schema/names.ts";
import type { Fitted } from "../../write/fit.ts";
import { type Load, ORDINAL } from "../contract/bulk.ts";
import { fatal } from "../contract/driver.ts";
import type { KeyPlan } from "../contract/editor.ts";
import type { TypeHints } from "../contract/types.ts";
import { LegacySession as Session } from "../legacy.ts";
import type { Intent } from "../session.ts";
import { adaptMysql } from "./adapt.ts";
import { createBatch, lastRowsByJoin, refusePaddedKeys } from "./batch.ts";
import { describeMysql, mysqlObjects, mysqlTables } from "./catalog.ts";
import { MysqlCommit } from "./commit.ts";
import { mysqlError } from "./connect.ts";
import { type Definition, showCreate } from "./definition.ts";
import { mysqlForeignKeys } from "./foreign-keys.ts";
import { mysqlIndexes } from "./indexes.ts";
import { loadMysql } from "./load.ts";
import { bound, mysqlWire, readMysql } from "./read.ts";
import { isTooWide, narrowText, TABLE_OPTIONS, widthNotice } from "./row-width.ts";
import { advanceSequence, changeSequence, raiseCounter } from "./sequences.ts";
import { Snapshot } from "./snapshot.ts";
import { mysqlTriggers } from "./triggers.ts";
import { fitMysql, mysqlType } from "./types.ts";

export class MysqlSession extends Session {
  readonly engine = "mysql";
  readonly inline = ["primary"] as const;
  override foldsCase = false;
  override readonly indexNamesPerTable = true;
  override readonly describesCollations = true;
  override readonly triggersSkipRows = false;
  connection: Connection;
  database = "";
  mariadb = false;
  /** As MySQL's comments number it: 80016 is 8.0.16. */
  version = 0;
  /** The `sql_mode` that the session began with. */
  serverMode = "";
  localInfile = false;
  maxPacket = 0;
  /** False where `max_error_count` is 0 and the user may not change it. */
  listsWarnings = true;
  /** InnoDB's strict mode could not be turned off. */
  strictRows = false;
  /** `explicit_defaults_for_timestamp` could not be turned on. */
  implicitTimestamps = false;
  readonly snapshot: Snapshot = new Snapshot(this);
  collations = new Set<string>();
  /** The commit was sent, and an abort must no longer cut it off. */
  committing = false;
  override readonly tokens: MysqlCommit = new MysqlCommit(this);
  readonly #definitions = new Map<string, Promise<Definition | undefined>>();
  /** The tables whose next id is to be raised, which commits and so must wait for the end. */
  readonly #counters: { table: TableDef; next: bigint }[] = [];
  #utc = false;

  constructor(location: Location, intent: Intent, io: ConnectorContext, connection: Connection) {
    super(location, intent, io);
    this.connection = connection;
  }

  async useUtc(): Promise<void> {
    if (!this.#utc) await this.run("set time_zone = '+00:00'");
    this.#utc = true;
  }

  /** Makes a setting, unless the server lacks it or the user may not change it. */
  async trySet(assignment: string): Promise<boolean> {
    return this.run(`set ${assignment}`).then(
      () => true,
      (error) => (error.code === "task" ? false : Promise.reject(error)),
    );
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
    // A date is bound as its time in UTC.
    if (params.some((param) => param instanceof Date)) await this.useUtc();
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

  override holdTables<T extends TableChoice>(choose: (all: TableName[]) => T): Promise<T> {
    return this.snapshot.take(choose);
  }

  definitionOf(table: TableName): Promise<Definition | undefined> {
    if (!this.#definitions.has(table.sql)) this.#definitions.set(table.sql, showCreate(this, table));
    return this.#definitions.get(table.sql)!;
  }

  override adapt(like: TableDef): Promise<TableDef> {
    return adaptMysql(this, like);
  }

  override createObject(sql: string): Promise<void> {
    return changeSequence(this, sql);
  }

  describe(tables: readonly TableName[]): Promise<TableDef[]> {
    return describeMysql(this, tables);
  }

  foreignKeys(tables: readonly TableName[], inbound: boolean): Promise<ForeignKey[]> {
    return mysqlForeignKeys(this, tables, inbound);
  }

  override triggersOf(tables: readonly TableName[]): Promise<TargetTrigger[]> {
    return mysqlTriggers(this, tables);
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

  override stream(table: TableDef): BulkStream | undefined {
    return this.intent.encoding ? undefined : mysqlWire(this, table);
  }

  override lock(names: readonly string[]): Promise<void> {
    return this.tokens.lock(names);
  }

  override building(table: TableName): string {
    return this.tokens.building(table);
  }

  override async attemptNew<T>(table: TableName, work: () => Promise<T>): Promise<T> {
    if (this.io.dryRun) return this.attempt(work);
    await this.useUtc();
    try {
      return await work();
    } catch (error) {
      await this.run("rollback")
        .then(() => this.run(`drop table if exists ${table.sql}`))
        .catch(() => Promise.reject(fatal(error)));
      throw error;
    }
  }

  override async addColumn(table: TableDef, column: ColumnDef, sql: string): Promise<void> {
    await super.addColumn(table, column, sql);
    this.tokens.undo.push(`alter table ${table.sql} drop column ${this.quote(column.name)}`);
  }

  typeFor(column: Column, hints: TypeHints): NativeType {
    return mysqlType(column, hints, this);
  }

  override fitRow(
    name: string,
    columns: ColumnDef[],
    levels: readonly number[],
  ): { columns: ColumnDef[]; notice?: string } {
    if (!this.strictRows) return { columns };
    narrowText(columns, levels);
    return { columns, notice: widthNotice({ name, columns }) };
  }

  override fit(reference: string, column: Column, type: NativeType): Fitted {
    return fitMysql(reference, column, type, this);
  }

  override takes({ engine }: BulkStream): boolean {
    return engine === "mysql";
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
    if (given?.clock === "now") return `current_timestamp(${type.digits ?? 0})`;
    // With no default, such a column would be set to the time of each update.
    if (!given && column.required && this.implicitTimestamps && type.type.startsWith("timestamp")) return "0";
    const sql = super.defaultSql(column);
    if (!sql || (!given?.clock && !/text|json/.test(type.type))) return sql;
    // Such a default must be an expression, which MySQL has had since 8.0.13.
    return this.version >= 80_013 ? `(${sql})` : undefined;
  }

  #needsMyisam(columns: readonly ColumnDef[] = []): boolean {
    return this.strictRows && isTooWide(columns);
  }

  override tableOptions({ columns, native }: TableDef): string {
    const next = columns.find(({ identity }) => identity)?.identity?.next;
    const counter = next && BigInt(next) > 0n && `auto_increment = ${BigInt(next)}`;
    const engine = this.#needsMyisam(columns) ? "engine = MyISAM" : TABLE_OPTIONS;
    return [engine, native?.suffix, counter].filter(Boolean).join(" ");
  }

  override indexStatements(table: TableDef): string[] {
    return mysqlIndexes(this, table);
  }

  override temporaryTable(name: string, columns: string): Promise<void> {
    return createBatch(this, name, columns);
  }

  override lastRows(batch: string, key: readonly string[]): Promise<string> {
    return this.version < 80_000 ? lastRowsByJoin(this, batch, key) : super.lastRows(batch, key);
  }

  /** Allowed to join by hash, MariaDB does so even where there is an index, and reads the whole table. */
  override async prepareBatch(batch: string, key: readonly string[], indexed: boolean): Promise<void> {
    if (this.mariadb) await this.run(`set join_cache_level = ${indexed ? 2 : 4}`);
    if (this.version < 80_000) await refusePaddedKeys(this, batch, key);
  }

  override differs(a: string, b: string, { holds }: NativeType): string {
    return ["VARCHAR", "JSON"].includes(holds)
      ? `not (cast(${a} as binary) <=> cast(${b} as binary))`
      : `not (${a} <=> ${b})`;
  }

  /** The other `_bin` collations ignore trailing spaces. */
  override comparesExactly(_table: TableDef, { type }: ColumnDef): boolean {
    return !type.collation || /_(nopad|0900)_bin$/.test(type.collation);
  }

  override exactText(sql: string): string {
    return `cast(convert(${sql} using utf8mb4) as binary)`;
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
    // MyISAM would ignore the key.
    const wide = create
      .flatMap(({ table, parent }) => [table, parent] as Partial<TableDef>[])
      .find(({ sql, columns }) => BUILDING.test(sql!) && this.#needsMyisam(columns));
    if (wide) {
      throw new KirkeError("usage", `"${wide.name}" has too many long columns for a table with a foreign key`, {
        hint: "Grant this user SESSION_VARIABLES_ADMIN.",
      });
    }
    const off = suspend.length > 0 || this.intent.unchecked;
    if (create.length > 0 || off) await this.run("set foreign_key_checks = 0");
    for (const [table, keys] of Map.groupBy(create, (key) => key.table.sql)) {
      await change(
        keys[0]!,
        `alter table ${table} ${keys.map((key) => `add ${this.dialect.foreignKeySql(key)}`).join(", ")}`,
      );
    }
    if (create.length > 0 && !off) await this.run("set foreign_key_checks = 1");
    return () => checkForeignKeys(this, off ? all : all.filter((key) => create.includes(key)));
  }

  /** InnoDB moves its counter past each id that it is given, and a new table was made with the source's. */
  async advance(table: TableDef, columns: readonly ColumnDef[]): Promise<void> {
    for (const column of BUILDING.test(table.sql) ? [] : columns) {
      const { sequence, next } = column.identity!;
      if (sequence) await advanceSequence(this, table, column);
      else if (next) this.#counters.push({ table, next: BigInt(next) });
    }
  }

  async finish(): Promise<void> {
    this.committing = true;
    await this.run("commit");
    if (!(await this.tokens.rename())) throw new KirkeError("io", "a new table was dropped before it got its name");
    for (const { table, next } of this.#counters) await raiseCounter(this, table, next);
  }
}
