import type { Column } from "../../../staging/table.ts";
import type { ReserveName } from "../schema/index-names.ts";
import { type ForeignKey, sameColumns, type TableDef } from "../schema/model.ts";
import { named } from "../schema/names.ts";
import type { TableWrite } from "./table-write.ts";

// A new table gets those foreign keys of its source whose parent is written with it.

const keyLabel = ({ columns }: ForeignKey): string => `the foreign key (${columns.join(", ")})`;

function lose(write: TableWrite, key: ForeignKey, why: string): void {
  write.lost.push(`${keyLabel(key)} to "${key.parent.name}" (${why})`);
}

/** Sets the `carriedKeys` of the new tables. Some may yet turn out to lack a column. */
export function carryKeys(writes: readonly TableWrite[]): void {
  const bySource = Map.groupBy(writes, ({ input }) => input.like?.name);
  for (const write of writes.filter(({ isNew }) => isNew)) {
    const { capabilities, dialect } = write.session;
    const { name, database, foreignKeys = [] } = write.input.like ?? {};
    const fitted = (names: readonly string[]): string[] => names.map((name) => dialect.fitName(name));
    for (const key of foreignKeys) {
      const parents = key.parent.name === name ? [write] : bySource.get(key.parent.name);
      const parent = parents?.find(({ input }) => input.like!.database === database);
      const unique = parent?.input.like?.indexes.some(
        ({ kind, columns }) => kind !== "plain" && sameColumns(columns, key.parentColumns),
      );
      if (write.part === undefined) lose(write, key, "a write of one table takes none");
      else if (!parent) lose(write, key, "that table was left out");
      else if (capabilities.omitsForeignKeys)
        write.lost.push("foreign keys (the target cannot add one to a loaded table)");
      else if (!dialect.adaptKey(key))
        lose(write, key, `the target has no ${/NOT \w+/.exec(key.timing ?? "")?.[0] ?? `ON DELETE ${key.onDelete}`}`);
      else if (!unique) lose(write, key, "what it refers to is not a unique key");
      else {
        const ends = { table: write.target, parent: parent.target, sql: undefined };
        const columns = { columns: fitted(key.columns), parentColumns: fitted(key.parentColumns) };
        write.carriedKeys.push({ key: { ...key, ...ends, ...columns }, parent });
      }
    }
  }
}

/** The keys that a new table with these columns can have, each with its parent's definition if that table is there. */
export function keysForColumns(
  { session: { dialect }, carriedKeys }: TableWrite,
  columns: readonly Column[],
): { key: ForeignKey; parent?: TableDef }[] {
  const names = columns.map(({ name }) => ({ name: dialect.fitName(name) }));
  return carriedKeys
    .map(({ key, parent }) => ({ key: dialect.adaptKey(key)!, parent: parent.def }))
    .filter(({ key }) => key.columns.every((name) => named(names, name)))
    .filter(({ key, parent }) => key.parentColumns.every((name) => !parent || named(parent.columns, name)));
}

const clausesOf = ({ match, onDelete, onUpdate, timing }: ForeignKey): string[] =>
  [match, `on delete ${onDelete}`, `on update ${onUpdate}`, timing].flatMap((clause) => clause || []);

/** Once the new tables are there: the keys that they can have, with their names. */
export async function finalKeys(writes: readonly TableWrite[], reserveName: ReserveName): Promise<ForeignKey[]> {
  const keys: ForeignKey[] = [];
  const within = ({ def }: TableWrite, names: string[]): string[] =>
    names.flatMap((name) => named(def?.columns ?? [], name)?.name ?? []);
  for (const write of writes) {
    for (const { key, parent } of write.carriedKeys) {
      const [columns, parentColumns] = [within(write, key.columns), within(parent, key.parentColumns)];
      if (columns.length < key.columns.length || parentColumns.length < columns.length) {
        lose(write, key, "one of its columns is gone");
        continue;
      }
      const table = write.def!;
      const name = await reserveName(key.name ?? `${table.name.replace(/^.*\./, "")}_${columns.join("_")}_fkey`);
      const required = columns.some((column) => named(table.columns, column)!.required);
      const adapted = { ...write.session.dialect.adaptKey(key, required)!, name, columns, parentColumns };
      for (const clause of clausesOf(key).filter((clause) => !clausesOf(adapted).includes(clause)))
        write.lost.push(`${clause.toUpperCase()} of ${keyLabel(adapted)}`);
      keys.push({ ...adapted, table, parent: parent.def! });
    }
  }
  return keys;
}
