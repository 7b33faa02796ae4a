import type { Session } from "../engines/session.ts";
import type { TableDef } from "./model.ts";
import { ownName } from "./names.ts";

/** Gives a name for an index or a key that nothing else has: the wanted one, or that with a number. */
export type ReserveName = (wanted: string) => Promise<string>;

/** `tables` are the names of tables that the database may not have yet. */
export function nameReserver({ catalog, dialect }: Session, tables: readonly string[]): ReserveName {
  let loading: Promise<Set<string>> | undefined;
  return async (wanted) => {
    loading ??= catalog.takenNames().then((names) => new Set([...names, ...tables].map((name) => name.toLowerCase())));
    const taken = await loading;
    for (let count = 1; ; count++) {
      const name = dialect.fitName(count === 1 ? wanted : `${wanted}_${count}`);
      if (taken.has(name.toLowerCase())) continue;
      taken.add(name.toLowerCase());
      return name;
    }
  };
}

/** Names a new table's indexes. One keeps its source's name if the table does too, or if that name says whose it is. */
export async function nameIndexes(
  { engine, capabilities, dialect }: Session,
  def: TableDef,
  like: TableDef | undefined,
  reserve: ReserveName,
): Promise<void> {
  const table = ownName(def);
  const same = like?.columns[0]?.type.engine === engine && like.name === def.name;
  for (const index of def.indexes) {
    const { name, kind, columns } = index;
    if (kind === "primary" && dialect.inlineKeys.includes(kind)) index.name = undefined;
    else if (kind === "primary" && !(same && name)) index.name = await reserve(`${table}_pkey`);
    else if (name && same && capabilities.indexNamesPerTable) continue;
    else if (name && (same || name.toLowerCase().includes(table.toLowerCase()))) index.name = await reserve(name);
    else index.name = await reserve(`${table}_${name ?? `${columns.join("_")}_key`}`);
  }
}
