import type { ForeignKey, TableName } from "../../../schema/model.ts";
import type { Texts } from "../../contract/driver.ts";
import { literal, quote } from "../dialect.ts";
import type { MysqlDriver } from "../driver.ts";
import { after, type Definition } from "./definition.ts";
import { among, HERE } from "./describe.ts";

/** A key's actions on a delete and on an update, from its table's definition. */
function definedActions(definition: Definition | undefined, name: string): (string | undefined)[] {
  const words = definition?.others.find(([first, own]) => first === "CONSTRAINT" && own === quote(name)) ?? [];
  return ["DELETE", "UPDATE"].map((event) => {
    const first = after(words, event);
    return (first === "SET" || first === "NO" ? `${first} ${words[words.indexOf(event) + 2]}` : first)?.toLowerCase();
  });
}

export async function mysqlForeignKeys(
  driver: MysqlDriver,
  tables: readonly TableName[],
  inbound: boolean,
): Promise<ForeignKey[]> {
  const own = `${HERE} and ${among("table_name", tables)}`;
  const referring = `referenced_${HERE} and ${among("referenced_table_name", tables)}`;
  const rows =
    await driver.texts(`select table_schema, table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name
    from information_schema.key_column_usage where referenced_table_name is not null and (${own}${inbound ? ` or ${referring}` : ""})
    order by 1, 2, 3, ordinal_position`);
  if (rows.length === 0) return [];
  const id = ([schema, table, name]: Texts): string => JSON.stringify([schema, table, name]);
  const schemas = [...new Set(rows.map(([schema]) => literal(schema!)))];
  const rules =
    await driver.texts(`select constraint_schema, table_name, constraint_name, lower(delete_rule), lower(update_rule)
    from information_schema.referential_constraints where ${schemas.length === 1 ? `constraint_schema = ${schemas}` : `constraint_schema in (${schemas})`}`);
  const rulesById = new Map(rules.map((row) => [id(row), row]));
  const nameOf = (schema: string, table: string): TableName =>
    schema === driver.server.database
      ? { name: table, sql: quote(table), kind: "table" }
      : { name: `${schema}.${table}`, sql: `${quote(schema)}.${quote(table)}`, kind: "table" };
  // InnoDB treats RESTRICT and NO ACTION alike, and MariaDB reports the first where neither was asked for.
  const action = (rule: string | null | undefined): string => (!rule || rule === "restrict" ? "no action" : rule);
  const keys: ForeignKey[] = [];
  for (const [key, parts] of Map.groupBy(rows, id)) {
    const [schema, own, name, , parentSchema, parent] = parts[0] as string[];
    const table = nameOf(schema!, own!);
    // MariaDB lists no actions for a user who may only read.
    const [onDelete, onUpdate] =
      rulesById.get(key)?.slice(3) ?? definedActions(await driver.definitionOf(table), name!);
    keys.push({
      name,
      table,
      columns: parts.map((part) => part[3]!),
      parent: nameOf(parentSchema!, parent!),
      parentColumns: parts.map((part) => part[6]!),
      onDelete: action(onDelete),
      onUpdate: action(onUpdate),
    });
  }
  const names = new Set(tables.map(({ name }) => name));
  return keys.filter(({ table, parent }) => names.has(table.name) || (inbound && names.has(parent.name)));
}
