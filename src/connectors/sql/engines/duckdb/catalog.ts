import { type ColumnDef, parseDefault, type TableDef, type TableName } from "../../schema/model.ts";
import { namesOf } from "../../schema/names.ts";
import { type Catalog, standardCatalog } from "../contract/catalog.ts";
import { LOADS } from "../contract/commit-tokens.ts";
import type { Driver, Texts } from "../contract/driver.ts";
import { duckdbType, qualifiedName } from "./dialect.ts";

const HERE = "database_name = current_database()";

/** Kirke's own table is among these. */
export async function allTables(driver: Driver): Promise<TableName[]> {
  const rows = await driver.texts(`select schema_name, table_name, 'table' from duckdb_tables() where ${HERE}
      union all select schema_name, view_name, 'view' from duckdb_views() where ${HERE} and not internal order by 1, 2`);
  return rows.map(([schema, table, kind]) => qualifiedName(schema!, table!, kind as "view"));
}

async function describe(driver: Driver, tables: readonly TableName[]): Promise<TableDef[]> {
  if (tables.length === 0) return [];
  const byTable = async (list: string, from: string, order = ""): Promise<Map<string, Texts[]>> => {
    const rows = await driver.texts(
      `select schema_name, table_name, ${list} from duckdb_${from}() where ${HERE} ${order}`,
    );
    return Map.groupBy(rows, (row) => qualifiedName(row.shift()!, row.shift()!).name);
  };
  const columnFields = "column_name, data_type, is_nullable, column_default, is_generated";
  const columns = await byTable(columnFields, "columns", "order by column_index");
  const constraints = await byTable("constraint_type, to_json(constraint_column_names)", "constraints");
  const indexes = await byTable("index_name, is_unique, to_json(expressions::VARCHAR[]), sql", "indexes");
  return tables.map((table) => {
    const def: TableDef = { ...table, columns: [], indexes: [], extras: [] };
    for (const [name, type, nullable, sql, generated] of columns.get(table.name) ?? []) {
      const column: ColumnDef = { name: name!, type: duckdbType(type!), required: nullable === "false" };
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

export const duckdbCatalog = (driver: Driver): Catalog => ({
  ...standardCatalog,
  tables: async () => (await allTables(driver)).filter(({ name }) => name !== LOADS),
  describe: (tables) => describe(driver, tables),
  triggers: async () => [],
  async foreignKeys(tables, inbound) {
    const rows =
      await driver.texts(`select schema_name, table_name, to_json(constraint_column_names), referenced_table, to_json(referenced_column_names)
      from duckdb_constraints() where ${HERE} and constraint_type = 'FOREIGN KEY'`);
    const names = new Set(namesOf(tables));
    return rows
      .map(([schema, table, columns, parent, parentColumns]) => ({
        table: qualifiedName(schema!, table!),
        columns: JSON.parse(columns!),
        parent: qualifiedName(schema!, parent!),
        parentColumns: JSON.parse(parentColumns!),
        onDelete: "no action",
        onUpdate: "no action",
      }))
      .filter(({ table, parent }) => names.has(table.name) || (inbound && names.has(parent.name)));
  },
  async otherObjects() {
    const rows = await driver.texts(`select 'view ' || view_name from duckdb_views() where ${HERE} and not internal
      union select 'macro ' || function_name from duckdb_functions() where ${HERE} and not internal order by 1`);
    return rows.map(([what]) => ({ what: what! }));
  },
  async takenNames() {
    return (await driver.texts(`select index_name from duckdb_indexes() where ${HERE}`)).flat() as string[];
  },
});
