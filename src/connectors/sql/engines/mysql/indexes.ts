import type { TableDef, Template } from "../../schema/model.ts";
import type { MysqlSession } from "./session.ts";

/** The statement that adds an index or a constraint to a table, and its inverse. */
export const adding = (definition: string): Template => ["alter table ", ` add ${definition}`];
export const additionOf = (sql: Template): string | undefined => /^alter table t add (.*)$/s.exec(sql.join("t"))?.[1];

/** One ALTER TABLE builds all the indexes in one pass. A plain index on long text takes its start. */
export function mysqlIndexes(session: MysqlSession, { sql: table, columns: all, indexes }: TableDef): string[] {
  const additions = indexes.flatMap(({ name, kind, columns, descending, sql }) => {
    if (sql) return `add ${additionOf(sql)}`;
    if (kind === "primary") return [];
    const most = Math.floor(760 / columns.length);
    const list = columns.map((column) => {
      const { type, length = 0 } = all.find((other) => other.name === column)!.type;
      const prefix =
        kind === "plain" && (/text|blob|json/.test(type) || length > most) ? `(${Math.min(most, 191)})` : "";
      return session.quote(column) + prefix + (descending?.includes(column) ? " desc" : "");
    });
    return `add ${kind === "plain" ? "" : "unique "}index ${session.quote(name!)} (${list.join(", ")})`;
  });
  return additions.length > 0 ? [`alter table ${table} ${additions.join(", ")}`] : [];
}
