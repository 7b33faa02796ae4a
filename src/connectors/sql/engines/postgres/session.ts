import type pg from "pg";
import { KirkeError } from "../../../../common/error.ts";
import { thresholds } from "../../../../common/thresholds.ts";
import type { Column, Table } from "../../../../staging/table.ts";
import type { ConnectorContext } from "../../../connector.ts";
import type { Location } from "../../../location.ts";
import { plainParam } from "../../read/params.ts";
import type {
  BulkStream,
  ColumnDef,
  Extra,
  ForeignKey,
  Input,
  NativeType,
  Selection,
  TableChoice,
  TableDef,
  TableName,
  TargetTrigger,
} from "../../schema/model.ts";
import { originOf } from "../../schema/model.ts";
import { namesOf, postgresName, splitName, workName } from "../../schema/names.ts";
import type { Fitted } from "../../write/fit.ts";
import { type Load, ORDINAL } from "../contract/bulk.ts";
import { LOADS } from "../contract/commit-tokens.ts";
import type { KeyPlan } from "../contract/editor.ts";
import type { TypeHints } from "../contract/types.ts";
import { LegacySession as Session } from "../legacy.ts";
import type { Intent } from "../session.ts";
import { adaptTable, lackOf } from "./adapt.ts";
import { advanceSequences, takesIdentity } from "./advance.ts";
import { adoptTable, lockTables, nameParts, needsBatches, reuseBatch } from "./building.ts";
import { Catalog } from "./catalog.ts";
import { clearPostgres } from "./clear.ts";
import { TransactionIds } from "./commit-token.ts";
import { postgresError } from "./connect/connect.ts";
import { fitPostgres } from "./fit.ts";
import { type Held, holdTables } from "./hold.ts";
import { addKeys, type Change, type Resume, suspendKey } from "./keys.ts";
import { loadPostgres } from "./load.ts";
import { postgresWire, readPostgres } from "./read.ts";
import { beginSql, type Server, studyServer, versionOf } from "./transaction.ts";
import { postgresTriggers } from "./triggers.ts";
import { postgresType } from "./types.ts";

const bound = (value: unknown): unknown => (Array.isArray(value) ? value.map(bound) : plainParam(value));

export class PostgresSession extends Session {
  readonly engine = "postgres";
  readonly inline = [];
  override readonly tokens: TransactionIds = new TransactionIds(this);
  readonly client: pg.Client;
  /** The schemas that the location names, with commas between them. */
  readonly searchPath: string | undefined;
  /** The server's major version, such as 9.6 or 15. */
  version = 0;
  server!: Server;
  system!: Catalog;
  held: Held | undefined;
  /** The commit was sent, and an abort must no longer cut it off. */
  committing = false;
  /** The tables that other connections build, which a rollback does not remove. */
  readonly apart: string[] = [];
  readonly #types = new Map<string, boolean>();
  readonly #suspended: Resume[] = [];
  #manyTables = false;

  constructor(
    location: Location,
    intent: Intent,
    io: ConnectorContext,
    client: pg.Client,
    searchPath: string | undefined,
  ) {
    super(location, intent, io);
    this.client = client;
    this.searchPath = searchPath;
  }

  get schema(): string {
    return this.server.schemas[0]!;
  }

  async begin(): Promise<void> {
    this.version = await versionOf(this);
    await this.restart({ ending: "" });
  }

  /** Ends the transaction with `ending`, and begins one that has locked the tables in `lock` before it takes its snapshot. */
  async restart({
    ending = "rollback",
    mode,
    lock = [],
  }: {
    ending?: string;
    mode?: string;
    lock?: readonly string[];
  } = {}): Promise<void> {
    await this.run(`${ending};${beginSql(this, mode)}`);
    if (lock.length > 0) await this.run(`lock ${lock.map((table) => `only ${table}`)} in access share mode`);
    this.server = await studyServer(this);
    this.identity = this.server.identity;
    this.system = new Catalog(this);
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

  nameOf(schema: string, table: string, kind: TableName["kind"] = "table"): TableName {
    const sql = `${this.quote(schema)}.${this.quote(table)}`;
    return schema === this.schema ? { name: table, sql, kind } : { name: `${schema}.${table}`, schema, sql, kind };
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

  async texts(sql: string): Promise<(string | null)[][]> {
    return (await this.query(sql)).rows;
  }

  async execute(sql: string, params: readonly unknown[]): Promise<number> {
    const results = await this.#results(sql, params.length > 0 ? params : undefined);
    return results.reduce((sum, { command, rowCount }) => sum + (command === "SELECT" ? 0 : (rowCount ?? 0)), 0);
  }

  async tables(): Promise<TableName[]> {
    return (await this.system.tables()).filter(({ name }) => name !== LOADS);
  }

  async allNames(): Promise<string[]> {
    return namesOf(await this.system.tables());
  }

  override async holdTables<T extends TableChoice>(choose: (all: TableName[]) => T): Promise<T> {
    const [choice, held] = await holdTables(this, choose);
    this.held = held;
    return choice;
  }

  async describe(tables: readonly TableName[]): Promise<TableDef[]> {
    const defs = await this.system.describe(tables);
    for (const def of defs) {
      const descendants = this.held?.descendants.get(def.sql);
      if (descendants?.length) def.descendants = descendants;
    }
    return defs;
  }

  override adapt(like: TableDef): Promise<TableDef> {
    return adaptTable(this, like);
  }

  foreignKeys(tables: readonly TableName[], inbound: boolean): Promise<ForeignKey[]> {
    return this.system.foreignKeys(tables, inbound);
  }

  override triggersOf(tables: readonly TableName[]): Promise<TargetTrigger[]> {
    return postgresTriggers(this, tables);
  }

  otherObjects(): Promise<Extra[]> {
    return this.system.otherObjects(this.held?.tables ?? []);
  }

  override async createObject(sql: string): Promise<void> {
    // A sequence has had a type since version 10.
    await this.run(
      this.since(10, sql, sql.replace(/(?<=create sequence if not exists .*) as (smallint|integer|bigint) /s, " ")),
    );
  }

  async takenNames(): Promise<string[]> {
    const sql = `select relname from pg_class where relnamespace = (select oid from pg_namespace where nspname = ${this.literal(this.schema)})`;
    return (await this.texts(sql)).flat() as string[];
  }

  read(selection: Selection, part?: string): Promise<Table> {
    return readPostgres(this, selection, part);
  }

  override stream(table: TableDef, ownRows: boolean): BulkStream | undefined {
    return postgresWire(this, table, ownRows);
  }

  override async exportSnapshot(): Promise<string | undefined> {
    if (this.server.standby && this.version < 10) return undefined;
    return (await this.texts("select pg_export_snapshot()"))[0]![0]!;
  }

  override fitName(name: string): string {
    return postgresName(name);
  }

  override newTable(name: string, given?: string): TableName {
    const { schema = this.schema, table } = splitName(name, given);
    return this.nameOf(this.fitName(schema), this.fitName(table));
  }

  override async lock(names: readonly string[]): Promise<void> {
    this.#manyTables = names.length > thresholds.manyTables;
    if (this.io.dryRun) return;
    for (let left = await lockTables(this, names); left.length > 0; left = await lockTables(this, names)) {
      // They must be gone for other connections too, before those can use the names of their indexes.
      await this.restart({ ending: `drop table if exists ${left} cascade; commit` });
    }
  }

  override needsBatches(inputs: readonly Input[]): boolean {
    return needsBatches(this, inputs);
  }

  /** Other connections cannot see the schemas, types and sequences that this one has made. */
  override buildsApart({ schema }: TableName, { like }: Input): boolean {
    const own = like?.columns.some((column) => column.type.needs || column.default?.sql?.includes("nextval("));
    return !schema && !own && !like?.native?.partitions;
  }

  override building(table: TableName, apart: boolean): string {
    if (!apart) return table.sql;
    this.apart.push(table.name);
    return this.nameOf(table.schema ?? this.schema, workName(table.name)).sql;
  }

  override nameParts(built: TableDef): Promise<void> {
    return nameParts(this, built);
  }

  override adopt(built: TableDef, table: TableName): Promise<void> {
    return adoptTable(this, built, table);
  }

  async #missing(names: readonly string[]): Promise<string[]> {
    if (names.length === 0) return [];
    const list = names.map((name) => this.literal(name));
    const sql = `select name from unnest(array[${list}]) name where to_regtype(name${this.since(9.6, "", "::cstring")}) is null`;
    return (await this.texts(sql)).flat() as string[];
  }

  override async studyTypes(columns: readonly Column[]): Promise<void> {
    /** The types that Kirke cannot make here, each with the notice for a target that lacks it. */
    const notices = new Map<string, string>();
    for (const { name, sql } of columns.flatMap((column) => originOf(column)?.needs ?? [])) {
      if (this.#types.has(name)) continue;
      const why = await lackOf(this, sql);
      if (why) notices.set(name, `not carried: the domain ${name} (${why})`);
      else if (sql) this.#types.set(name, true);
      else notices.set(name, `${this.location.label} has no type ${name}, so a new column holds its values as text`);
    }
    const missing = await this.#missing([...notices.keys()]);
    for (const [name, notice] of notices) {
      this.#types.set(name, !missing.includes(name));
      if (missing.includes(name)) this.io.notice(notice);
    }
  }

  override async prerequisites({ schema }: TableName, types: readonly NativeType[]): Promise<string[]> {
    const needs = new Map(types.flatMap(({ needs = [] }) => needs.map(({ name, sql }) => [name, sql] as const)));
    const missing = await this.#missing([...needs.keys()]);
    const schemas = [schema && this.quote(schema), ...missing.map((name) => /^("(?:[^"]|"")*"|\w+)\./.exec(name)?.[1])];
    const statements = [];
    for (const name of new Set(schemas)) {
      // IF NOT EXISTS would still need the right to make one.
      if (name && !(await this.texts(`select to_regnamespace(${this.literal(name)})`))[0]![0])
        statements.push(`create schema if not exists ${name}`);
    }
    return [...statements, ...missing.map((name) => needs.get(name)!)];
  }

  typeFor(column: Column, { roomier = false }: TypeHints): NativeType {
    return postgresType(column, roomier, (name) => this.#types.get(name));
  }

  override canNumber({ type }: ColumnDef): boolean {
    return ["smallint", "integer", "bigint"].includes(type.type) || type.type === "numeric(20,0)";
  }

  override fit(reference: string, column: Column, type: NativeType): Fitted {
    return fitPostgres(reference, column, type, this.server.money);
  }

  override takes({ engine }: BulkStream): boolean {
    return engine !== "sqlite";
  }

  load(load: Load): Promise<number> {
    return loadPostgres(this, load);
  }

  async ordinalSql(): Promise<string> {
    return `${ORDINAL} ${this.since(10, "bigint generated always as identity (cache 1000)", "bigserial")}`;
  }

  override async temporaryTable(name: string, columns: string): Promise<void> {
    if (this.#manyTables && (await reuseBatch(this, name, columns))) return;
    await this.run(`create temporary table ${name} (${columns}) on commit drop`);
  }

  override async prepareBatch(batch: string, key: readonly string[]): Promise<void> {
    await this.run(`analyze ${batch} (${this.list(key)})`);
  }

  /** A column that cannot be an identity gets a sequence of its own in `advance`. */
  identitySql(column: ColumnDef): string {
    const { always, options } = column.identity!;
    if (!takesIdentity(this, column)) return "";
    return `generated ${always ? "always" : "by default"} as identity${options ? ` (${options})` : ""}`;
  }

  override differs(a: string, b: string, { holds }: NativeType): string {
    // json and the geometric types have no equality, and 1.0 equals 1.00.
    return /INT|^(DATE|TIME|BOOLEAN|UUID|BLOB)/.test(holds)
      ? `${a} is distinct from ${b}`
      : `${a}::text collate "C" is distinct from ${b}::text`;
  }

  /** Only a type such as citext, or a collation that is named for a column or a domain, can be inexact. */
  override comparesExactly(table: TableDef, column: ColumnDef): boolean {
    const collated = table.extras.some(({ what }) => what.startsWith("the collation"));
    return super.comparesExactly(table, column) || !(collated || column.type.needs);
  }

  override exactText(sql: string): string {
    return `(${sql}::text collate "C")`;
  }

  override insertSql(table: string, columns: readonly string[], select: string): string {
    return `insert into ${table} (${this.list(columns)}) ${this.since(10, "overriding system value ", "")}${select}`;
  }

  override async insertTracked(_table: TableDef, insert: string): Promise<{ count: number; stored: string }> {
    const count = await this.run(
      `create temporary table kirke_returned on commit drop as with added as (${insert} returning *) select * from added`,
    );
    return { count, stored: "from kirke_returned as t" };
  }

  override clear(
    tables: readonly TableDef[],
    keys: readonly ForeignKey[],
    leftOut: readonly string[],
  ): Promise<number[]> {
    return clearPostgres(this, tables, keys, leftOut);
  }

  override takesKey({ timing, onDelete }: ForeignKey): boolean {
    return this.version >= (timing?.includes("NOT ENFORCED") ? 18 : onDelete.includes("(") ? 15 : 0);
  }

  /** Takes a key out of force until the step that `holdKeys` gave. */
  async suspend(key: ForeignKey, slow = false): Promise<void> {
    this.#suspended.push(await suspendKey(this, key, slow));
  }

  async holdKeys({ create, suspend }: KeyPlan, change: Change): Promise<() => Promise<void>> {
    for (const key of suspend) await this.suspend(key);
    return async () => {
      // Deferred checks must have run before a table can be altered, and should fail before the commit is tried.
      await this.run("set constraints all immediate");
      for (const resume of this.#suspended.splice(0)) await resume(change);
      await addKeys(this, create, change);
    };
  }

  advance(table: TableDef, columns: readonly ColumnDef[]): Promise<void> {
    return advanceSequences(this, table, columns);
  }

  async finish(): Promise<void> {
    this.committing = true;
    const { command } = await this.query("commit");
    if (command !== "COMMIT") throw new KirkeError("io", "the server rolled the transaction back");
  }
}
