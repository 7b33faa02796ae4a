import { KirkeError } from "../../../common/error.ts";
import { shortList } from "../../../common/wording.ts";
import type { Table } from "../../../staging/table.ts";
import type { Location } from "../../location.ts";
import type { Session } from "../engines/session.ts";
import type { RowSelection, TableDef, TableInput, TableName } from "../schema/model.ts";
import { explaining, named, namesOf, noSuchTable } from "../schema/names.ts";

/** The table that a name means: as it is written, with the default schema in front, or in another letter case. */
export function findTable(session: Session, tables: readonly TableName[], name: string): TableName {
  const table = named(tables, name) ?? named(tables, session.dialect.newTable(name).name);
  if (!table) throw noSuchTable(name, session.location.label, tables);
  return table;
}

export function onlyTable(session: Session, tables: readonly TableName[]): TableName {
  const plain = tables.filter(({ kind }) => kind === "table");
  if (plain.length === 1) return plain[0]!;
  const names = namesOf(plain);
  throw new KirkeError("usage", `${session.location.label} has ${names.length || "no"} tables: say which to read`, {
    hint: names.length > 0 ? `Give a query, or a table: ${shortList(names, 30)}.` : undefined,
  });
}

export function checkParams(params: readonly unknown[] = []): readonly unknown[] {
  if (!Array.isArray(params)) throw new KirkeError("usage", "params is a list, with a value for each placeholder");
  if (!params.includes(undefined)) return params;
  throw new KirkeError("usage", `parameter ${params.indexOf(undefined) + 1} is undefined`, {
    hint: "Use null for a missing value.",
  });
}

export function readSelection(session: Session, selection: RowSelection): Promise<Table> {
  const what = selection.table ? `"${selection.table.name}" from` : "the query in";
  return explaining(`cannot read ${what} ${session.location.label}`, () => session.bulk.read(selection));
}

/**
 * One table of a session's snapshot, fetched when it is first asked for. This is the unit that a copy is made of:
 * a session opened with the same `Intent.snapshot` gives the same rows. `whole`: the database's other tables are read
 * too, so a table that others inherit from gives only its own rows.
 */
export function tableInput(session: Session, table: TableDef, whole: boolean): TableInput {
  if (table.columns.length === 0) {
    const why = "it has no columns that this user can see";
    throw new KirkeError("usage", `cannot read "${table.name}" from ${session.location.label}: ${why}`);
  }
  const selection = { table, ownRows: whole, io: session.io, part: whole ? table.name : undefined };
  let rows: Promise<Table> | undefined;
  return {
    name: table.name,
    like: table,
    stream: session.bulk.stream?.(table, whole),
    table: () => (rows ??= readSelection(session, selection)),
  };
}

/** A file's tables in a form that outlasts the session, which must end before the target's may begin. */
export async function detachedInputs(
  session: Session,
  tables: readonly TableDef[],
  whole: boolean,
  to: Location,
): Promise<TableInput[]> {
  if (session.bulk.setAside && to.kind === session.engine) return session.bulk.setAside(tables, whole);
  const inputs = tables.map((table) => tableInput(session, table, whole));
  for (const input of inputs) await input.table();
  return inputs;
}
