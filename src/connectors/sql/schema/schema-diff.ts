import type { Column } from "../../../staging/table.ts";
import type { ColumnDef } from "./model.ts";
import { named } from "./names.ts";

export interface ColumnMatch {
  column: Column;
  target: ColumnDef;
  /** The target holds its values in another type than the column has. */
  needsConversion: boolean;
}

/** How the columns of some rows differ from a table's. Each column of either side is in one list, in its side's order. */
export interface SchemaDiff {
  matched: ColumnMatch[];
  /** The rows' columns that the table lacks. */
  missing: Column[];
  /** The table's columns that the rows lack. */
  extra: ColumnDef[];
}

/**
 * Matches columns by name, as `fitName` shortens it for the table, or else by the only name left that differs from it
 * in letter case alone. It decides nothing: `write/schema-change.ts` has the policy.
 */
export function diffSchema(
  columns: readonly Column[],
  targets: readonly ColumnDef[],
  fitName: (name: string) => string,
): SchemaDiff {
  const free = new Map(targets.map((target) => [target.name, target]));
  const found = new Map<Column, ColumnDef>();
  for (const find of [(name: string) => free.get(name), (name: string) => named([...free.values()], name)]) {
    for (const column of columns) {
      const target = found.has(column) ? undefined : find(fitName(column.name));
      if (target && free.delete(target.name)) found.set(column, target);
    }
  }
  const matched = columns.flatMap((column) => {
    const target = found.get(column);
    return target ? { column, target, needsConversion: column.type !== target.type.holds } : [];
  });
  return { matched, missing: columns.filter((column) => !found.has(column)), extra: [...free.values()] };
}
