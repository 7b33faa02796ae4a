import { KirkeError } from "../../../common/error.ts";
import type { Dialect } from "../engines/contract/dialect.ts";
import type { Driver } from "../engines/contract/driver.ts";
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
export function joinSql({ quote }: Dialect, { columns, parentColumns }: ForeignKey, parent: string): string {
  return columns.map((name, at) => `${parent}.${quote(parentColumns[at]!)} = c.${quote(name)}`).join(" and ");
}

/** For engines that can only switch their checks off: throws for the first row whose parent is missing. */
export async function checkForeignKeys(driver: Driver, dialect: Dialect, keys: readonly ForeignKey[]): Promise<void> {
  for (const key of keys) {
    const { table, columns, parent, parentColumns } = key;
    const present = columns.map((name) => `c.${dialect.quote(name)} is not null`).join(" and ");
    const [orphan] = await driver.texts(`select ${dialect.list(columns, "c.")} from ${table.sql} as c
      left join ${parent.sql} as p on ${joinSql(dialect, key, "p")}
      where p.${dialect.quote(parentColumns[0]!)} is null and ${present} limit 1`);
    if (!orphan) continue;
    const why = `(${columns.join(", ")})=(${orphan.join(", ")}) is not in "${parent.name}"`;
    throw new KirkeError("data", `a foreign key of "${table.name}" would break: ${why}`, { column: columns[0] });
  }
}
