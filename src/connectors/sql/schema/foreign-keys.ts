import { KirkeError } from "../../../common/error.ts";
import type { Session } from "../engines/session.ts";
import type { Engine, ForeignKey } from "./model.ts";

/** Parents before children, as far as there is such an order. Tables otherwise keep the order that they came in. */
export function parentsFirst(names: readonly string[], keys: readonly ForeignKey[]): string[] {
  const parents = Map.groupBy(keys, ({ table }) => table.name);
  const unvisited = new Set(names);
  const order: string[] = [];
  const visit = (name: string): void => {
    if (!unvisited.delete(name)) return;
    for (const { parent } of parents.get(name) ?? []) visit(parent.name);
    order.push(name);
  };
  names.forEach(visit);
  return order;
}

/**
 * A key less the clauses that an engine lacks. Only Postgres has MATCH FULL. InnoDB checks a key at once, does not act
 * on SET DEFAULT, and refuses SET NULL where a column is `required`.
 */
export function adaptKey(engine: Engine, key: ForeignKey, required = false): ForeignKey {
  if (engine !== "mysql") return engine === "postgres" ? key : { ...key, match: undefined };
  const action = (rule: string): string =>
    rule === "set default" || (rule === "set null" && required) ? "no action" : rule;
  return {
    ...key,
    match: undefined,
    timing: undefined,
    onDelete: action(key.onDelete),
    onUpdate: action(key.onUpdate),
  };
}

export function foreignKeySql(session: Session, key: ForeignKey): string {
  const action = (on: string, rule: string): string => (rule === "no action" ? "" : `on ${on} ${rule}`);
  const definition = [
    `foreign key (${session.list(key.columns)}) references ${key.parent.sql} (${session.list(key.parentColumns)})`,
    key.match,
    action("delete", key.onDelete),
    action("update", key.onUpdate),
    key.timing,
  ];
  return [key.name && `constraint ${session.quote(key.name)}`, ...(key.sql ? [key.sql] : definition)]
    .filter(Boolean)
    .join(" ");
}

/** SQL that joins a key's rows, as `c`, to their parents. */
export function joinSql(session: Session, { columns, parentColumns }: ForeignKey, parent: string): string {
  return columns
    .map((name, at) => `${parent}.${session.quote(parentColumns[at]!)} = c.${session.quote(name)}`)
    .join(" and ");
}

/** For engines that can only switch their checks off: throws for the first row whose parent is missing. */
export async function checkForeignKeys(session: Session, keys: readonly ForeignKey[]): Promise<void> {
  for (const key of keys) {
    const present = key.columns.map((name) => `c.${session.quote(name)} is not null`).join(" and ");
    const [orphan] = await session.texts(
      `select ${session.list(key.columns, "c.")} from ${key.table.sql} as c
       left join ${key.parent.sql} as p on ${joinSql(session, key, "p")}
       where p.${session.quote(key.parentColumns[0]!)} is null and ${present} limit 1`,
    );
    if (!orphan) continue;
    const values = `(${key.columns.join(", ")})=(${orphan.join(", ")})`;
    throw new KirkeError(
      "data",
      `a foreign key of "${key.table.name}" would break: ${values} is not in "${key.parent.name}"`,
      {
        column: key.columns[0],
      },
    );
  }
}
