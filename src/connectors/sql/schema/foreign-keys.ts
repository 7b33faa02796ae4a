import { KirkeError } from "../../../common/error.ts";
import type { Session } from "../engines/session.ts";
import type { ForeignKey } from "./model.ts";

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

/** SQL that joins a key's rows, as `c`, to their parents. */
export function joinSql(
  session: Pick<Session, "driver" | "dialect">,
  { columns, parentColumns }: ForeignKey,
  parent: string,
): string {
  return columns
    .map((name, at) => `${parent}.${session.dialect.quote(parentColumns[at]!)} = c.${session.dialect.quote(name)}`)
    .join(" and ");
}

/** For engines that can only switch their checks off: throws for the first row whose parent is missing. */
export async function checkForeignKeys(
  session: Pick<Session, "driver" | "dialect">,
  keys: readonly ForeignKey[],
): Promise<void> {
  for (const key of keys) {
    const present = key.columns.map((name) => `c.${session.dialect.quote(name)} is not null`).join(" and ");
    const [orphan] = await session.driver.texts(
      `select ${session.dialect.list(key.columns, "c.")} from ${key.table.sql} as c
       left join ${key.parent.sql} as p on ${joinSql(session, key, "p")}
       where p.${session.dialect.quote(key.parentColumns[0]!)} is null and ${present} limit 1`,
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
