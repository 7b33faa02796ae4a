import type pg from "pg";
import { KirkeError } from "../../../graph/error.ts";
import type { Column, Table } from "../../../staging/table.ts";
import type { Io } from "../../connector.ts";
import type { Location } from "../../location.ts";
import { checked, type Fitted } from "../fit.ts";
import { foreignKeySql } from "../foreign-keys.ts";
import type {
  ColumnDef,
  Extra,
  ForeignKey,
  Input,
  NativeType,
  Selection,
  TableDef,
  TableName,
  Wire,
} from "../model.ts";
import { originOf } from "../model.ts";
import { namesOf, postgresName, splitName, workName } from "../names.ts";
import { plainParam } from "../params.ts";
import { type Intent, type KeyPlan, type Load, ORDINAL, Session, type TypeHints } from "../session.ts";
import type { TargetTrigger } from "../triggers.ts";
import { adoptTable, lockTables } from "./building.ts";
import { Catalog } from "./catalog.ts";
import { clearPostgres } from "./clear.ts";
import { postgresError } from "./connect.ts";
import { loadPostgres } from "./load.ts";
import { postgresWire, readPostgres } from "./read.ts";
import { TransactionIds } from "./receipt.ts";
import { advanceSequences } from "./sequences.ts";
import { postgresTriggers } from "./triggers.ts";
import { postgresType } from "./types.ts";

// Everything is set for the transaction alone, so that a pooler may hand the connection on afterwards.
const SETTINGS = [
  "datestyle = iso",
  "intervalstyle = postgres",
  "extra_float_digits = 3",
  "bytea_output = hex",
  "cursor_tuple_fraction = 1",
  "standard_conforming_strings = on",
  "idle_in_transaction_session_timeout = 0",
];

const bound = (value: unknown): unknown => (Array.isArray(value) ? value.map(bound) : plainParam(value));

export class PostgresSession extends Session {
  readonly engine = "postgres";
  readonly inline = [];
  override readonly receipts: TransactionIds = new TransactionIds(this);
  readonly client: pg.Client;
  catalog!: Catalog;
  /** The commit was sent, and an abort must no longer cut it off. */
  committing = false;
  /** The tables that other connections build, which a rollback does not remove. */
  readonly apart: string[] = [];
  #searchPath: string | undefined;
  schema = "public";
  readonly #types = new Map<string, boolean>();

  constructor(location: Location, intent: Intent, io: Io, client: pg.Client) {
    super(location, intent, io);
    this.client = client;
  }

  async begin(schema: string | undefined): Promise<void> {
    const { use, snapshot, whole } = this.intent;
    const isolation = {
      read: " isolation level repeatable read read only",
      write: " isolation level read committed",
      execute: "",
    }[use];
    const statements = [
      `begin${isolation}`,
      ...(snapshot ? [`set transaction snapshot ${this.literal(snapshot)}`] : []),
      // A copy of the whole database must fail rather than quietly lack the rows that a policy hides.
      ...(whole ? ["set local row_security = off"] : []),
      ...(schema ? [`set local search_path = ${this.list(schema.split(","))}`] : []),
      ...(use === "execute" ? [] : SETTINGS).map((setting) => `set local ${setting}`),
      "select current_schema(), current_database() || extract(epoch from pg_postmaster_start_time())",
    ];
    const [[current, identity] = []] = await this.texts(statements.join(";"));
    this.schema = current ?? schema?.split(",")[0] ?? "public";
    this.#searchPath = schema;
    this.identity = identity!;
    this.catalog = new Catalog(this, this.schema);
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

  tables(): Promise<TableName[]> {
    return this.catalog.tables();
  }

  async allNames(): Promise<string[]> {
    return namesOf(await this.tables());
  }

  describe(tables: readonly TableName[]): Promise<TableDef[]> {
    return this.catalog.describe(tables);
  }

  foreignKeys(tables: readonly TableName[], inbound: boolean): Promise<ForeignKey[]> {
    return this.catalog.foreignKeys(tables, inbound);
  }

  override triggersOf(tables: readonly TableName[]): Promise<TargetTrigger[]> {
    return postgresTriggers(this, tables);
  }

  otherObjects(): Promise<Extra[]> {
    return this.catalog.otherObjects();
  }

  async takenNames(): Promise<string[]> {
    const sql = `select relname from pg_class where relnamespace = (select oid from pg_namespace where nspname = ${this.literal(this.schema)})`;
    return (await this.texts(sql)).flat() as string[];
  }

  read(selection: Selection, part?: string): Promise<Table> {
    return readPostgres(this, selection, part);
  }

  override wire(table: TableDef, ownRows: boolean): Wire {
    return postgresWire(this, table, ownRows);
  }

  override async exportSnapshot(): Promise<string> {
    return (await this.texts("select pg_export_snapshot()"))[0]![0]!;
  }

  override fitName(name: string): string {
    return postgresName(name);
  }

  override newTable(name: string, given?: string): TableName {
    const { schema = this.schema, table } = splitName(name, given);
    return this.catalog.nameOf(this.fitName(schema), this.fitName(table));
  }

  override async lock(names: readonly string[]): Promise<void> {
    if (this.io.dryRun) return;
    for (let left = await lockTables(this, names); left.length > 0; left = await lockTables(this, names)) {
      // They must be gone for other connections too, before those can use the names of their indexes.
      await this.run(`drop table if exists ${left}; commit`);
      await this.begin(this.#searchPath);
    }
  }

  /** Other connections cannot see the schemas, types and sequences that this one has made. */
  override buildsApart({ schema }: TableName, { like }: Input): boolean {
    const own = like?.columns.some((column) => column.type.needs || column.default?.sql?.includes("nextval("));
    return !schema && !own && !like?.native?.partitions;
  }

  override building(table: TableName, apart: boolean): string {
    if (!apart) return table.sql;
    this.apart.push(table.name);
    return this.newTable(workName(table.name)).sql;
  }

  override adopt(built: TableDef, table: TableName): Promise<void> {
    return adoptTable(this, built, table);
  }

  async #missing(names: readonly string[]): Promise<string[]> {
    if (names.length === 0) return [];
    const list = names.map((name) => this.literal(name));
    return (
      await this.texts(`select name from unnest(array[${list}]) name where to_regtype(name) is null`)
    ).flat() as string[];
  }

  override async studyTypes(columns: readonly Column[]): Promise<void> {
    const names = columns
      .flatMap((column) => namesOf(originOf(column)?.needs?.filter(({ sql }) => !sql) ?? []))
      .filter((name) => !this.#types.has(name));
    const missing = await this.#missing(names);
    for (const name of names) {
      this.#types.set(name, !missing.includes(name));
      if (missing.includes(name))
        this.io.notice(`${this.location.label} has no type ${name}, so a new column holds its values as text`);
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
    return postgresType(column, roomier, (name) => this.#types.get(name) ?? false);
  }

  override canNumber({ type }: ColumnDef): boolean {
    return ["smallint", "integer", "bigint"].includes(type.type) || type.type === "numeric(20,0)";
  }

  override fit(reference: string, column: Column, type: NativeType): Fitted {
    const fitted = super.fit(reference, column, type);
    const text = `cast(${fitted.value} as VARCHAR)`;
    return checked(
      fitted,
      type.type === "jsonb" &&
        `(not contains(${text}, '\\u0000') or not contains(replace(${text}, '\\\\', ''), '\\u0000'))`,
    );
  }

  override takes({ engine }: Wire): boolean {
    return engine !== "sqlite";
  }

  load(load: Load): Promise<number> {
    return loadPostgres(this, load);
  }

  async ordinalSql(): Promise<string> {
    return `${ORDINAL} bigint generated always as identity (cache 1000)`;
  }

  override async temporaryTable(name: string, columns: string): Promise<void> {
    await this.run(`create temporary table ${name} (${columns}) on commit drop`);
  }

  override async prepareBatch(batch: string, key: readonly string[]): Promise<void> {
    await this.run(`analyze ${batch} (${this.list(key)})`);
  }

  identitySql({ identity, type }: ColumnDef): string {
    // An identity column is at most a bigint, so a wider one gets a sequence of its own in `advance`.
    return type.holds.startsWith("DECIMAL")
      ? ""
      : `generated ${identity?.always ? "always" : "by default"} as identity`;
  }

  override differs(a: string, b: string, { holds }: NativeType): string {
    // json and the geometric types have no equality, and 1.0 equals 1.00.
    return /INT|^(DATE|TIME|BOOLEAN|UUID|BLOB)/.test(holds)
      ? `${a} is distinct from ${b}`
      : `${a}::text collate "C" is distinct from ${b}::text`;
  }

  override insertSql(table: string, columns: readonly string[], select: string): string {
    return `insert into ${table} (${this.list(columns)}) overriding system value ${select}`;
  }

  override async insertTracked(_table: TableDef, insert: string): Promise<{ count: number; stored: string }> {
    const count = await this.run(
      `create temporary table kirke_returned on commit drop as with added as (${insert} returning *) select * from added`,
    );
    return { count, stored: "from kirke_returned as t" };
  }

  override clear(tables: readonly TableDef[], keys: readonly ForeignKey[]): Promise<number[]> {
    return clearPostgres(this, tables, keys);
  }

  async holdKeys(
    { create, suspend }: KeyPlan,
    change: (key: ForeignKey, sql: string) => Promise<void>,
  ): Promise<() => Promise<void>> {
    for (const { table, name } of suspend)
      await this.run(`alter table ${table.sql} drop constraint ${this.quote(name!)}`);
    return async () => {
      // Deferred checks must have run before a table can be altered, and should fail before the commit is tried.
      await this.run("set constraints all immediate");
      for (const key of [...suspend, ...create])
        await change(key, `alter table ${key.table.sql} add ${foreignKeySql(this, key)}`);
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
