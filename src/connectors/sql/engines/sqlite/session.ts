import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";
import { setTimeout as sleep, setImmediate as turn } from "node:timers/promises";
import { KirkeError } from "../../../../common/error.ts";
import type { Column, Table } from "../../../../staging/table.ts";
import type { ConnectorContext } from "../../../connector.ts";
import type { Location } from "../../../location.ts";
import { INERT } from "../../read/params.ts";
import { checkForeignKeys } from "../../schema/foreign-keys.ts";
import type {
  BulkStream,
  ColumnDef,
  Extra,
  FileStream,
  ForeignKey,
  Input,
  NativeType,
  Selection,
  TableDef,
  TableName,
  TargetTrigger,
} from "../../schema/model.ts";
import { namesOf } from "../../schema/names.ts";
import type { Fitted } from "../../write/fit.ts";
import { type Load, ORDINAL } from "../contract/bulk.ts";
import type { KeyPlan } from "../contract/editor.ts";
import type { TypeHints } from "../contract/types.ts";
import { LegacySession as Session } from "../legacy.ts";
import type { Intent } from "../session.ts";
import { describeSqlite, sqliteForeignKeys, sqliteObjects, sqliteTables } from "./catalog.ts";
import { bound, guarded, isBusy, sqliteError } from "./driver.ts";
import { loadTable } from "./load.ts";
import { readSqlite } from "./read.ts";
import { loadSetAside, setAside } from "./set-aside.ts";
import { sqliteTriggers } from "./triggers.ts";
import { fitSqlite, sqliteType } from "./types.ts";
import { findVirtualTables, rebuildSql, type VirtualTable } from "./virtual.ts";

const BUSY_MS = 30_000;

export class SqliteSession extends Session {
  readonly engine = "sqlite";
  readonly inline = ["primary", "constraint", "foreign"] as const;
  override readonly foldsCase = true;
  readonly #database: DatabaseSync;
  #virtual: VirtualTable[] | undefined;

  constructor(location: Location, intent: Intent, io: ConnectorContext, database: DatabaseSync) {
    super(location, intent, io);
    this.#database = database;
  }

  /** Waits for another program's lock without stopping the event loop. */
  async patiently(sql: string): Promise<void> {
    for (const deadline = Date.now() + BUSY_MS; ; await sleep(25, undefined, { signal: this.io.signal })) {
      try {
        return this.#database.exec(sql);
      } catch (error) {
        if (!isBusy(error) || Date.now() > deadline) throw sqliteError(error);
      }
    }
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

  /** SQLite takes a missing parameter for NULL. */
  #bind(statement: StatementSync, params: readonly unknown[]): SQLInputValue[] {
    let count = 0;
    for (const [, number] of statement.sourceSQL.replace(INERT, "").matchAll(/\?(\d*)/g))
      count = number ? Math.max(count, Number(number)) : count + 1;
    if (count !== params.length)
      throw new KirkeError("usage", `the SQL has ${count} ? placeholders, and params has ${params.length} values`);
    return params.map(bound);
  }

  *iterate(statement: StatementSync, params: readonly unknown[]): Generator<unknown[]> {
    try {
      yield* statement.iterate(...this.#bind(statement, params)) as Iterable<never>;
    } catch (error) {
      throw sqliteError(error);
    }
  }

  rows(sql: string, ...params: string[]): (string | null)[][] {
    const rows = guarded(() => this.prepare(sql).all(...params)) as unknown as unknown[][];
    return rows.map((row) => row.map((value) => (value === null ? null : String(value))));
  }

  async run(sql: string): Promise<number> {
    this.io.signal.throwIfAborted();
    return Number(guarded(() => this.#database.prepare(sql).run().changes));
  }

  async texts(sql: string): Promise<(string | null)[][]> {
    return this.rows(sql);
  }

  async execute(sql: string, params: readonly unknown[]): Promise<number> {
    const changes = (): number => Number(this.rows("select total_changes()")[0]![0]);
    const before = changes();
    const statement = params.length > 0 ? this.prepare(sql) : undefined;
    guarded(() => (statement ? statement.run(...this.#bind(statement, params)) : this.#database.exec(sql)));
    await turn();
    return changes() - before;
  }

  /** Those that the file had when the session first asked. */
  virtualTables(): VirtualTable[] {
    this.#virtual ??= findVirtualTables(this);
    return this.#virtual;
  }

  async tables(): Promise<TableName[]> {
    return sqliteTables(this);
  }

  async allNames(): Promise<string[]> {
    return this.takenNames();
  }

  async takenNames(): Promise<string[]> {
    return this.rows("select name from sqlite_schema").flat() as string[];
  }

  async describe(tables: readonly TableName[]): Promise<TableDef[]> {
    return describeSqlite(this, tables);
  }

  async foreignKeys(tables: readonly TableName[], inbound: boolean): Promise<ForeignKey[]> {
    return sqliteForeignKeys(this, tables, inbound);
  }

  override triggersOf(tables: readonly TableName[]): Promise<TargetTrigger[]> {
    return sqliteTriggers(this, tables);
  }

  async otherObjects(): Promise<Extra[]> {
    return sqliteObjects(this);
  }

  /** The only such objects are the numbers in the file's header. A target that has its own keeps them. */
  override async createObject(sql: string): Promise<void> {
    const [pragma, value] = sql.split(" = ") as [string, string];
    const own = this.rows(pragma)[0]![0];
    if (own === "0") this.exec(sql);
    else if (own !== value) this.io.notice(`not carried: ${sql} (the target has ${own})`);
  }

  read(selection: Selection, part?: string): Promise<Table> {
    return readSqlite(this, selection, part);
  }

  override createVerbatim({ native }: TableDef, foreignKeys: readonly ForeignKey[]): string | undefined {
    const references = native?.create?.replace(INERT, " ").match(/\breferences\b/gi)?.length ?? 0;
    return references === foreignKeys.length ? native?.create : undefined;
  }

  typeFor(column: Column, { roomier = false }: TypeHints): NativeType {
    return sqliteType(column, roomier);
  }

  override canNumber({ name, type }: ColumnDef, primary: readonly string[]): boolean {
    return /^integer$/i.test(type.type) && primary.length === 1 && primary[0] === name;
  }

  override fit(reference: string, column: Column, type: NativeType): Fitted {
    return fitSqlite(reference, column, type);
  }

  override defaultSql(column: ColumnDef): string | undefined {
    const zoned = column.default?.clock && column.type.type === "TIMESTAMPTZ";
    return zoned ? "(datetime('now') || '+00:00')" : super.defaultSql(column);
  }

  // A table's own ON CONFLICT clause could otherwise drop rows without a word.
  override insertSql(table: string, columns: readonly string[], select: string): string {
    return `insert or abort into ${table} (${this.list(columns)}) ${select}`;
  }

  override updateSql(...parts: Parameters<Session["updateSql"]>): string {
    return super.updateSql(...parts).replace("update", "update or abort");
  }

  override setAside(tables: readonly TableDef[], whole: boolean): Promise<Input[]> {
    return setAside(this, tables, whole);
  }

  override takes({ engine }: BulkStream): boolean {
    return engine === "sqlite" && this.rows("pragma encoding")[0]![0] === "UTF-8";
  }

  load({ into, columns, feed, onRows }: Load): Promise<number> {
    const insert = (rows: string): string => this.insertSql(into, namesOf(columns), rows);
    if ("table" in feed) return loadTable(this, feed.table, insert, onRows);
    return loadSetAside(this, feed.stream as FileStream, feed.names, insert, onRows);
  }

  /** Outside a STRICT table, ANY would turn text into numbers. */
  override typeSql({ type }: NativeType): string {
    return /^any$/i.test(type) ? "" : type;
  }

  async ordinalSql(): Promise<string> {
    return `${ORDINAL} integer primary key`;
  }

  override async prepareBatch(batch: string): Promise<void> {
    await this.run(`analyze temp.${batch}`);
  }

  identitySql(): string {
    return "primary key autoincrement";
  }

  override differs(a: string, b: string): string {
    return `${a} is not ${b} collate binary`;
  }

  /** A column of any type can hold text. */
  override comparesExactly({ extras }: TableDef, { type }: ColumnDef): boolean {
    return /INT/.test(type.holds) || !extras.some(({ what }) => what === "collations");
  }

  async holdKeys({ suspend, all }: KeyPlan): Promise<() => Promise<void>> {
    if (suspend.length > 0) this.#database.exec("pragma defer_foreign_keys = on");
    return () => checkForeignKeys(this, suspend.length > 0 || this.intent.unchecked ? all : []);
  }

  async advance({ name }: TableDef, columns: readonly ColumnDef[]): Promise<void> {
    // A replace or a copy of a database cannot count on triggers to keep a full-text index in step.
    for (const table of this.intent.unchecked && !this.io.dryRun ? this.virtualTables() : [])
      if (table.content === name) await this.run(rebuildSql(this, table));
    const next = columns[0]?.identity?.next;
    if (!next || this.rows("select 1 from sqlite_schema where name = 'sqlite_sequence'").length === 0) return;
    const [table, last] = [this.literal(name), BigInt.asIntN(64, BigInt(next) - 1n)];
    if ((await this.run(`update sqlite_sequence set seq = max(seq, ${last}) where name = ${table}`)) > 0) return;
    await this.run(
      `insert into sqlite_sequence select name, ${last} from sqlite_schema where name = ${table} and sql like '%autoincrement%'`,
    );
  }

  async finish(): Promise<void> {
    if (this.#database.isTransaction) await this.patiently("commit");
  }
}
