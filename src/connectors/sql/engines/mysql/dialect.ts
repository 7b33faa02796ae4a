import type { ColumnDef, Index, Template } from "../../schema/model.ts";
import { fitNameToCharacters } from "../../schema/names.ts";
import { type Dialect, signsDiffer, standardDialect } from "../contract/dialect.ts";
import type { Server } from "./connect/settings.ts";
import { needsMyisam, TABLE_OPTIONS } from "./row-width.ts";

export const quote = (name: string): string => `\`${name.replaceAll("`", "``")}\``;

/** Whether a backslash escapes depends on the server's mode, so text with one goes as hex digits. */
export const literal = (text: string): string =>
  text.includes("\\") ? `_utf8mb4 x'${Buffer.from(text).toString("hex")}'` : standardDialect.literal(text);

/** The statement that adds an index or a constraint to a table, and its inverse. */
export const adding = (definition: string): Template => ["alter table ", ` add ${definition}`];
export const additionOf = (sql: Template): string | undefined => /^alter table t add (.*)$/s.exec(sql.join("t"))?.[1];

/** A plain index on long text takes its start. */
function indexSql({ name, kind, columns, descending }: Index, all: readonly ColumnDef[]): string {
  const most = Math.floor(760 / columns.length);
  const list = columns.map((column) => {
    const { type, length = 0 } = all.find((other) => other.name === column)!.type;
    const prefix = kind === "plain" && (/text|blob|json/.test(type) || length > most) ? `(${Math.min(most, 191)})` : "";
    return quote(column) + prefix + (descending?.includes(column) ? " desc" : "");
  });
  return `${kind === "plain" ? "" : "unique "}index ${quote(name!)} (${list.join(", ")})`;
}

export const mysqlDialect = (server: Server): Dialect => ({
  ...standardDialect,
  inlineKeys: ["primary"],
  quote,
  literal,
  fitName: fitNameToCharacters,

  identitySql: () => "auto_increment",
  defaultSql(column) {
    const { default: given, type } = column;
    if (given?.clock === "now") return `current_timestamp(${type.digits ?? 0})`;
    // With no default, such a column would be set to the time of each update.
    if (!given && column.required && server.implicitTimestamps && type.type.startsWith("timestamp")) return "0";
    // MariaDB garbles a backslash in an expression's hex digits. In the mode that tables are made in, one escapes.
    const sql = standardDialect.defaultSql(column)?.replaceAll("\\", "\\\\");
    if (!sql || (!given?.clock && !/text|json/.test(type.type))) return sql;
    // Such a default must be an expression, which MySQL has had since 8.0.13.
    return server.version >= 80_013 ? `(${sql})` : undefined;
  },
  columnSql(column) {
    const { type, required, generated } = column;
    // MySQL 5.7 makes a TIMESTAMP NOT NULL unless it is told otherwise.
    const suffix = !generated && !required && type.type.startsWith("timestamp") ? " null" : "";
    return standardDialect.columnSql.call(this, { ...column, type: { ...type, type: type.type + suffix } });
  },
  /** InnoDB checks a key at once, does not act on SET DEFAULT, and refuses SET NULL where a column is required. */
  adaptKey(given, required) {
    const key = standardDialect.adaptKey(given);
    const action = (rule: string): string =>
      rule === "set default" || (rule === "set null" && required) ? "no action" : rule;
    return key && { ...key, timing: undefined, onDelete: action(key.onDelete), onUpdate: action(key.onUpdate) };
  },
  createSql(table, foreignKeys) {
    const next = BigInt(table.columns.find(({ identity }) => identity)?.identity?.next ?? 0);
    const engine = needsMyisam(server, table.columns) ? "engine = MyISAM" : TABLE_OPTIONS;
    const suffix = [engine, table.native?.suffix, next > 0n && `auto_increment = ${next}`].filter(Boolean).join(" ");
    return standardDialect.createSql.call(this, { ...table, native: { suffix } }, foreignKeys);
  },
  /** One ALTER TABLE builds all the indexes in one pass. */
  indexStatements({ sql: table, columns, indexes }) {
    const additions = indexes
      .filter(({ kind }) => kind !== "primary")
      .map((index) => `add ${index.sql ? additionOf(index.sql) : indexSql(index, columns)}`);
    return additions.length > 0 ? [`alter table ${table} ${additions.join(", ")}`] : [];
  },

  differs(a, b, { holds }) {
    if (["VARCHAR", "JSON"].includes(holds)) return `not (cast(${a} as binary) <=> cast(${b} as binary))`;
    const unequal = `not (${a} <=> ${b})`;
    return ["FLOAT", "DOUBLE"].includes(holds) ? `(${unequal} or ${signsDiffer(a, b)})` : unequal;
  },
  exactText: (sql) => `cast(convert(${sql} using utf8mb4) as binary)`,
  updateSql(table, batch, columns, on, where) {
    const set = columns.map((name) => `t.${quote(name)} = s.${quote(name)}`);
    return `update ${batch} as s join ${table} as t on ${on} set ${set.join(", ")} where ${where}`;
  },
  // As a subquery, MariaDB may choose to read the whole table once.
  unmatchedSql: (batch, table, on, key) =>
    `${batch} as s left join ${table} as t on ${on} where t.${quote(key)} is null`,
});
