import type { TableDef } from "../model.ts";
import type { MysqlSession } from "./session.ts";

/** One ALTER TABLE builds all the indexes in one pass. A plain index on long text takes its start. */
export function mysqlIndexes(session: MysqlSession, { sql: table, columns: all, indexes }: TableDef): string[] {
  const additions = indexes.flatMap(({ name, kind, columns, descending, sql }) => {
    if (kind === "primary" || sql) return [];
    const most = Math.floor(760 / columns.length);
    const list = columns.map((column) => {
      const { type, length = 0 } = all.find((other) => other.name === column)!.type;
      const prefix =
        kind === "plain" && (/text|blob|json/.test(type) || length > most) ? `(${Math.min(most, 191)})` : "";
      return session.quote(column) + prefix + (descending?.includes(column) ? " desc" : "");
    });
    return `add ${kind === "plain" ? "" : "unique "}index ${session.quote(name!)} (${list.join(", ")})`;
  });
  const own = indexes.flatMap(({ sql }) => sql?.(table) ?? []);
  return additions.length > 0 ? [`alter table ${table} ${additions.join(", ")}`, ...own] : own;
}
