import { KirkeError } from "../../../../common/error.ts";
import { quoteName, quoteText } from "../../../../staging/quote.ts";
import type { Staging } from "../../../../staging/staging.ts";
import type { Column, Table } from "../../../../staging/table.ts";
import { savedTable, saveTable } from "../../../../staging/table-file.ts";
import type { ConnectorContext } from "../../../connector.ts";
import type { Location } from "../../../location.ts";
import { INERT } from "../../read/params.ts";
import { selectSql } from "../../read/read-table.ts";
import {
  type ColumnDef,
  type Extra,
  type ForeignKey,
  type NativeType,
  parseDefault,
  type Selection,
  type TableDef,
  type TableName,
} from "../../schema/model.ts";
import { namesOf, splitName } from "../../schema/names.ts";
import { type Load, ORDINAL } from "../contract/bulk.ts";
import { LOADS } from "../contract/commit-tokens.ts";
import { LegacySession as Session } from "../legacy.ts";
import type { Intent } from "../session.ts";

const HERE = "database_name = current_database()";
const PLACEHOLDER = new RegExp(`${INERT.source}|(?<mark>[?$]\\d+|\\?)`, "gi");

const typeOf = (type: string): NativeType => ({ engine: "duckdb", type, holds: type });

/** A DuckDB file, attached to the run's own DuckDB, so that rows never leave it. */
export class DuckdbSession extends Session {
  readonly engine = "duckdb";
  readonly inline = ["primary", "constraint"] as const;
  override readonly foldsCase = true;
  override readonly savepoints = false;
  override readonly foreignKeysCarried = false;
  done = false;
  readonly #staging: Staging;

  constructor(location: Location, intent: Intent, io: ConnectorContext, staging: Staging) {
    super(location, intent, io);
    this.#staging = staging;
  }

  run(sql: string): Promise<number> {
    return this.#staging.run(sql);
  }

  texts(sql: string): Promise<(string | null)[][]> {
    return this.#staging.texts(`select columns(*)::VARCHAR from (${sql})`);
  }

  /** Gives each placeholder a value that is bound under a name of the run's own. */
  #bind(sql: string, params: readonly unknown[]): string {
    let count = 0;
    const bound = sql.replace(PLACEHOLDER, (text, _tag, mark?: string) => {
      if (!mark) return text;
      const number = mark === "?" ? count + 1 : Number(mark.slice(1));
      count = Math.max(count, number);
      return this.io.staging.bind(params[number - 1] ?? null);
    });
    if (count !== params.length)
      throw new KirkeError("usage", `the SQL has ${count} placeholders, and params has ${params.length} values`);
    return bound;
  }

  execute(sql: string, params: readonly unknown[]): Promise<number> {
    return this.run(this.#bind(sql, params));
  }

  #nameOf(schema: string, table: string, kind: TableName["kind"] = "table"): TableName {
    const sql = `${quoteName(schema)}.${quoteName(table)}`;
    return schema === "main"
      ? { name: table, sql: quoteName(table), kind }
      : { name: `${schema}.${table}`, schema, sql, kind };
  }

  override newTable(name: string, given?: string): TableName {
    const { schema = "main", table } = splitName(name, given);
    return this.#nameOf(schema, table);
  }

  async #all(): Promise<TableName[]> {
    const rows = await this.texts(`select schema_name, table_name, 'table' from duckdb_tables() where ${HERE}
      union all select schema_name, view_name, 'view' from duckdb_views() where ${HERE} and not internal order by 1, 2`);
    return rows.map(([schema, table, kind]) => this.#nameOf(schema!, table!, kind as "view"));
  }

  async tables(): Promise<TableName[]> {
    return (await this.#all()).filter(({ name }) => name !== LOADS);
  }

  async allNames(): Promise<string[]> {
    return namesOf(await this.#all());
  }

  async #byTable(list: string, from: string): Promise<Map<string, (string | null)[][]>> {
    const rows = await this.texts(`select schema_name, table_name, ${list} from ${from}`);
    return Map.groupBy(rows, (row) => this.#nameOf(row.shift()!, row.shift()!).name);
  }

  async describe(tables: readonly TableName[]): Promise<TableDef[]> {
    if (tables.length === 0) return [];
    const columns = await this.#byTable(
      "column_name, data_type, is_nullable, column_default, is_generated",
      `duckdb_columns() where ${HERE} order by column_index`,
    );
    const constraints = await this.#byTable(
      "constraint_type, to_json(constraint_column_names)",
      `duckdb_constraints() where ${HERE}`,
    );
    const indexes = await this.#byTable(
      "index_name, is_unique, to_json(expressions::VARCHAR[]), sql",
      `duckdb_indexes() where ${HERE}`,
    );
    return tables.map((table) => {
      const def: TableDef = { ...table, columns: [], indexes: [], extras: [] };
      for (const [name, type, nullable, sql, generated] of columns.get(table.name) ?? []) {
        const column: ColumnDef = { name: name!, type: typeOf(type!), required: nullable === "false" };
        const sequence = /^nextval\('(.*)'\)$/.exec(sql ?? "")?.[1]?.replaceAll("''", "'");
        if (generated === "true") column.generated = { sql: `generated always as (${sql})` };
        else if (sequence) column.identity = { sequence };
        else if (sql) column.default = parseDefault(sql.replace(/^CAST\(('\w*') AS BOOLEAN\)$/, "$1"));
        def.columns.push(column);
      }
      for (const [type, names] of constraints.get(table.name) ?? []) {
        if (type === "CHECK") def.extras.push({ what: "checks" });
        else if (/PRIMARY|UNIQUE/.test(type!))
          def.indexes.push({ kind: type === "UNIQUE" ? "constraint" : "primary", columns: JSON.parse(names!) });
      }
      for (const [name, unique, parts, sql] of indexes.get(table.name) ?? []) {
        const names = (JSON.parse(parts!) as string[]).map((part) =>
          part.replace(/^"(.*)"$/s, "$1").replaceAll('""', '"'),
        );
        if (names.every((part) => namesOf(def.columns).includes(part)))
          def.indexes.push({ name: name!, kind: unique === "true" ? "unique" : "plain", columns: names });
        else def.extras.push({ what: `index ${name}`, sql: [sql!] });
      }
      return def;
    });
  }

  async foreignKeys(tables: readonly TableName[], inbound: boolean): Promise<ForeignKey[]> {
    const rows =
      await this.texts(`select schema_name, table_name, to_json(constraint_column_names), referenced_table, to_json(referenced_column_names)
      from duckdb_constraints() where ${HERE} and constraint_type = 'FOREIGN KEY'`);
    const names = new Set(namesOf(tables));
    return rows
      .map(([schema, table, columns, parent, parentColumns]) => ({
        table: this.#nameOf(schema!, table!),
        columns: JSON.parse(columns!),
        parent: this.#nameOf(schema!, parent!),
        parentColumns: JSON.parse(parentColumns!),
        onDelete: "no action",
        onUpdate: "no action",
      }))
      .filter(({ table, parent }) => names.has(table.name) || (inbound && names.has(parent.name)));
  }

  async otherObjects(): Promise<Extra[]> {
    const rows = await this.texts(`select 'view ' || view_name from duckdb_views() where ${HERE} and not internal
      union select 'macro ' || function_name from duckdb_functions() where ${HERE} and not internal order by 1`);
    return rows.map(([what]) => ({ what: what! }));
  }

  async takenNames(): Promise<string[]> {
    return (await this.texts(`select index_name from duckdb_indexes() where ${HERE}`)).flat() as string[];
  }

  /** The rows go by way of a file, since a transaction may write to only one database. */
  async read(selection: Selection, part?: string): Promise<Table> {
    let sql: string;
    if ("table" in selection) {
      const { table, since } = selection;
      const type = table.columns.find(({ name }) => name === since?.column)?.type.type;
      const value = since && this.io.staging.bind(since.value);
      const placeholder =
        typeof since?.value === "string" ? `cast(${value} as ${type === "DATE" ? "TIMESTAMP" : type})` : value!;
      sql = selectSql(
        this,
        table.sql,
        [this.list(namesOf(table.columns))],
        since && { column: since.column, placeholder },
      );
    } else sql = `${this.#bind(selection.query, selection.params)}\n`;
    const path = this.io.staging.tempPath(".parquet");
    const table = savedTable(await saveTable(this.#staging, await this.#staging.select(sql), path), path);
    this.io.progress({ part, rows: table.count });
    const columns = table.columns.map((column) =>
      column.type === "JSON" ? { ...column, origin: typeOf("JSON") } : column,
    );
    return { ...table, columns };
  }

  override async prerequisites({ schema }: TableName): Promise<string[]> {
    return schema ? [`create schema if not exists ${quoteName(schema)}`] : [];
  }

  typeFor({ type }: Column): NativeType {
    return typeOf(type);
  }

  override attempt<T>(work: () => Promise<T>): Promise<T> {
    return work();
  }

  async load({ into, columns, feed }: Load): Promise<number> {
    const { sql } = (feed as { table: Table }).table;
    if (!into.startsWith("kirke_batch_"))
      return this.run(this.insertSql(into, namesOf(columns), `select * from (${sql})`));
    return this.run(
      this.insertSql(into, [ORDINAL, ...namesOf(columns)], `select row_number() over (), * from (${sql})`),
    );
  }

  async ordinalSql(): Promise<string> {
    return `${ORDINAL} BIGINT`;
  }

  /** Its sequence is made in `advance`, when the first free number is known. */
  identitySql(): string {
    return "";
  }

  async holdKeys(): Promise<() => Promise<void>> {
    return async () => {};
  }

  async advance(table: TableDef, columns: readonly ColumnDef[]): Promise<void> {
    for (const { name, identity } of columns) {
      const [[top] = []] = await this.texts(
        `select greatest(max(${quoteName(name)}), ${BigInt(identity!.next ?? 1) - 1n}) from ${table.sql}`,
      );
      if (identity!.sequence) {
        const sequence = quoteText(identity!.sequence);
        await this.run(`select setval(${sequence}, greatest(nextval(${sequence}) - 1, ${top}, 1))`);
        continue;
      }
      const sequence = this.newTable(`${table.name}_${name}_seq`, table.schema).sql;
      await this.run(`create or replace sequence ${sequence} start ${BigInt(top!) + 1n};
        alter table ${table.sql} alter ${quoteName(name)} set default nextval(${quoteText(sequence)})`);
    }
  }

  async finish(): Promise<void> {
    await this.run("commit");
    this.done = true;
  }
}
