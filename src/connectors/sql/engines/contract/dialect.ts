import { quoteName } from "../../../../common/quote.ts";
import type { ColumnDef, ForeignKey, NativeType, TableDef, TableName } from "../../schema/model.ts";

/** A cursor's column, and the SQL for its least value. */
export type Since = { column: ColumnDef; placeholder: string };

/** An engine's SQL as text. No member reaches the database. */
export interface Dialect {
  /** The keys that CREATE TABLE must hold, because they cannot be added later or not cheaply. */
  readonly inlineKeys: readonly ("primary" | "constraint" | "foreign")[];
  quote(name: string): string;
  list(names: readonly string[], prefix?: string): string;
  literal(text: string): string;
  /** The name, or a shorter one that stands for it every time. */
  fitName(name: string): string;
  /** The name that a new table would have. `schema` is the source's, if it had one. */
  newTable(name: string, schema?: string): TableName;

  /** A column's type, with its collation. */
  typeSql(type: NativeType): string;
  /** The clause by which the database numbers a column's rows. */
  identitySql(column: ColumnDef): string;
  /** The DEFAULT expression for a literal or the clock, unless the column can have none. */
  defaultSql(column: ColumnDef): string | undefined;
  columnSql(column: ColumnDef): string;
  /** A key less the clauses that the engine lacks, unless it cannot have the key at all. `required`: a column is NOT NULL. */
  adaptKey(key: ForeignKey, required?: boolean): ForeignKey | undefined;
  foreignKeySql(key: ForeignKey): string;
  createSql(table: TableDef, foreignKeys: readonly ForeignKey[]): string;
  /** The source's own CREATE TABLE, where it can be used as it is. It then stands for all but the indexes. */
  verbatimSql?(table: TableDef, foreignKeys: readonly ForeignKey[]): string | undefined;
  /** The statements that add the indexes that are not in `inlineKeys`. Each has its name by now. */
  indexStatements(table: TableDef): string[];

  /** SQL that is true where two values of a type are not the very same. */
  differs(a: string, b: string, type: NativeType): string;
  /** A text in a form that is compared and sorted by its bytes. */
  exactText(sql: string): string;
  /** The query for a table's rows. `since` gives the condition on a cursor's column, if the engine can apply it. */
  selectSql(from: string, list: readonly string[], since?: Since): string;
  insertSql(table: string, columns: readonly string[], select: string): string;
  /** An UPDATE of `table as t` from `batch as s`. */
  updateSql(table: string, batch: string, columns: readonly string[], on: string, where: string): string;
  /** The rows of `batch as s` that `table as t` lacks, as what follows FROM. `key` is a column that `on` compares. */
  unmatchedSql(batch: string, table: string, on: string, key: string): string;
}

const words = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(" ");
const KEY_WORDS = { primary: "primary key", constraint: "unique" };

/** SQL that is true for 0 and -0, which compare as equal. */
export const signsDiffer = (a: string, b: string): string => `(${a} = 0 and atan2(${a}, -1) <> atan2(${b}, -1))`;

/** Standard SQL. Its members call each other through `this`, so an engine that spreads it can replace any one. */
export const standardDialect: Dialect = {
  inlineKeys: [],
  quote: quoteName,
  list(names, prefix = "") {
    return names.map((name) => prefix + this.quote(name)).join(", ");
  },
  literal: (text) => `'${text.replaceAll("'", "''")}'`,
  fitName: (name) => name,
  newTable(name) {
    const fitted = this.fitName(name);
    return { name: fitted, sql: this.quote(fitted), kind: "table" };
  },

  typeSql: ({ type, collation }) => words(type, collation && `collate ${collation}`),
  identitySql: () => "",
  defaultSql({ default: given, type }) {
    if (given?.clock) return given.clock === "now" ? "current_timestamp" : "current_date";
    if (given?.value === undefined) return undefined;
    if (type.holds === "BOOLEAN") return /^(0|f|false)$/i.test(given.value) ? "false" : "true";
    return this.literal(given.value);
  },
  columnSql(column) {
    const { name, type, required, generated, identity, clauses = [] } = column;
    const fallback = column.default?.sql ?? this.defaultSql(column);
    return words(
      this.quote(name),
      this.typeSql(type),
      generated ? generated.sql : required && "not null",
      identity ? this.identitySql(column) : fallback && `default ${fallback}`,
      ...clauses.map(({ sql }) => sql),
    );
  },
  adaptKey(key) {
    const lacked = /NOT (VALID|ENFORCED)/.test(key.timing ?? "") || key.onDelete.includes("(");
    return lacked ? undefined : { ...key, match: undefined };
  },
  foreignKeySql({ name, columns, parent, parentColumns, match, onDelete, onUpdate, timing, sql }) {
    const action = (on: string, rule: string): string | false => rule !== "no action" && `on ${on} ${rule}`;
    const ends = `foreign key (${this.list(columns)}) references ${parent.sql} (${this.list(parentColumns)})`;
    const definition = sql ?? words(ends, match, action("delete", onDelete), action("update", onUpdate), timing);
    return words(name && `constraint ${this.quote(name)}`, definition);
  },
  createSql({ sql, columns, indexes, native }, foreignKeys) {
    const keys = indexes.flatMap(({ kind, columns }) =>
      (kind === "primary" || kind === "constraint") && this.inlineKeys.includes(kind)
        ? `${KEY_WORDS[kind]} (${this.list(columns)})`
        : [],
    );
    const foreign = this.inlineKeys.includes("foreign") ? foreignKeys.map((key) => this.foreignKeySql(key)) : [];
    const body = [...columns.map((column) => this.columnSql(column)), ...keys, ...foreign].join(",\n  ");
    return words(`create table ${sql} (\n  ${body}\n)`, native?.suffix);
  },
  indexStatements(table) {
    return table.indexes.flatMap(({ name, kind, columns, descending, sql }) => {
      if (sql) return sql.join(table.sql);
      if (kind === "primary" || kind === "constraint") {
        const key = words(name && `constraint ${this.quote(name)}`, KEY_WORDS[kind]);
        return this.inlineKeys.includes(kind) ? [] : `alter table ${table.sql} add ${key} (${this.list(columns)})`;
      }
      const list = columns.map((column) => words(this.quote(column), descending?.includes(column) && "desc"));
      const unique = kind === "unique" ? "unique " : "";
      return `create ${unique}index ${this.quote(name!)} on ${table.sql} (${list.join(", ")})`;
    });
  },

  differs(a, b, { holds }) {
    return `${holds === "VARCHAR" ? this.exactText(a) : a} is distinct from ${b}`;
  },
  exactText: (sql) => `(${sql} collate "binary")`,
  selectSql(from, list, since) {
    const column = since && this.quote(since.column.name);
    return words(
      `select ${list.join(", ")} from ${from}`,
      since && `where ${column} >= ${since.placeholder} or ${column} is null`,
    );
  },
  insertSql(table, columns, select) {
    return `insert into ${table} (${this.list(columns)}) ${select}`;
  },
  updateSql(table, batch, columns, on, where) {
    const set = columns.map((name) => `${this.quote(name)} = s.${this.quote(name)}`).join(", ");
    return `update ${table} as t set ${set} from ${batch} as s where ${on} and (${where})`;
  },
  unmatchedSql: (batch, table, on) => `${batch} as s where not exists (select 1 from ${table} as t where ${on})`,
};
