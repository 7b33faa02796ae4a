import { findFormat } from "../../formats/catalog.ts";
import { KirkeError } from "../../graph/error.ts";
import { stemOf } from "../../graph/naming.ts";
import type { Staging } from "../../staging/staging.ts";
import type { Column, Table } from "../../staging/table.ts";
import { isNumeric } from "../../staging/types.ts";
import type { Io } from "../connector.ts";
import { connectorFor } from "../connectors.ts";
import { isDatabase, type Location } from "../location.ts";
import { type Comparison, compareTables } from "./compare.ts";
import { originOf, primaryKeyOf, type TableDef } from "./model.ts";
import { named, namesOf, pairByName } from "./names.ts";
import { withSession } from "./open.ts";
import { findTable, selectionOf, tableInput } from "./read-table.ts";

export interface DiffOptions {
  table?: string;
  /** The table in `b`, if its name differs. */
  toTable?: string;
  key?: readonly string[];
}

export interface Diff {
  same: boolean;
  tablesOnlyInA: string[];
  tablesOnlyInB: string[];
  tables: (Comparison & { table: string })[];
}

interface Side {
  name: string;
  rows: Table;
  key?: string[];
}

/** A file's rows, or from one snapshot of a database all its tables or one. `guess` names that one if nothing else does. */
async function sidesOf(
  location: Location,
  io: Io,
  whole: boolean,
  table: string | undefined,
  guess: string,
): Promise<Side[]> {
  if (!isDatabase(location)) {
    const source = await (await connectorFor(location)).read(location, {}, io);
    if (source.value !== undefined)
      throw new KirkeError("usage", `cannot compare ${location.label}: it does not hold rows`);
    return [{ name: stemOf(location.label), rows: await source.table() }];
  }
  return withSession(location, { use: "read" }, io, async (session) => {
    const tables = await session.tables();
    const name = table ?? named(tables, guess)?.name;
    let defs: TableDef[];
    if (whole) defs = await session.describe(tables.filter(({ kind }) => kind === "table"));
    else if (name) defs = await session.describe([findTable(session, tables, name)]);
    else defs = [((await selectionOf(session, {})) as { table: TableDef }).table];
    const sides: Side[] = [];
    for (const def of defs)
      sides.push({ name: def.name, rows: await tableInput(session, def, whole).table(), key: primaryKeyOf(def) });
    return sides;
  });
}

const isSpelled = (location: Location): boolean => !isDatabase(location) && findFormat(location)?.name !== "parquet";

/** Stages both sides. Where one has text or bytes, the other's CSV cells count as written: `1.1` is not the text `1.10`. */
async function stagedPair(staging: Staging, given: readonly Table[]): Promise<Table[]> {
  const staged = await Promise.all(given.map((table) => staging.stage(table)));
  const { pairs } = pairByName(staged[0]!.columns, staged[1]!.columns);
  const needsText = ({ type }: Column, other: Column): boolean =>
    other.type === "BLOB"
      ? type !== "VARCHAR"
      : other.type === "VARCHAR" && !originOf(other)?.numeral && !originOf(other)?.printed && isNumeric(type);
  return Promise.all(
    given.map(async ({ asWritten }, side) => {
      const names = pairs.filter((pair) => needsText(pair[side]!, pair[1 - side]!)).map((pair) => pair[side]!.name);
      return asWritten && names.length > 0 ? staging.stage(await asWritten(names)) : staged[side]!;
    }),
  );
}

/** Compares two tables, files or whole databases. Rows are matched by `key`, or else by a primary key of either side. */
export async function diff(a: Location, b: Location, { table, toTable, key }: DiffOptions, io: Io): Promise<Diff> {
  const whole = isDatabase(a) && isDatabase(b) && table === undefined && toTable === undefined;
  if (whole && key) throw new KirkeError("usage", "--key is for one table", { hint: "Name it with --table." });
  const reads = [
    sidesOf(a, io, whole, table, stemOf(b.label)),
    sidesOf(b, io, whole, toTable ?? table, stemOf(a.label)),
  ] as const;
  await Promise.allSettled(reads);
  const [left, right] = await Promise.all(reads);
  const { pairs, onlyInA, onlyInB } = whole
    ? pairByName(left, right)
    : { pairs: [[left[0]!, right[0]!] as const], onlyInA: [], onlyInB: [] };
  const tables: Diff["tables"] = [];
  for (const [ours, theirs] of pairs) {
    const staging = io.staging.child();
    const [rowsA, rowsB] = (await stagedPair(staging, [ours.rows, theirs.rows])) as [Table, Table];
    const sides = [
      { table: rowsA, spelled: isSpelled(a) },
      { table: rowsB, spelled: isSpelled(b) },
    ] as const;
    const shared = (names: string[] | undefined): boolean =>
      Boolean(names?.every((name) => named(rowsA.columns, name) && named(rowsB.columns, name)));
    const compared = compareTables(staging, ...sides, key ?? [ours.key, theirs.key].find(shared));
    // One side's primary key need not be unique on the other.
    const comparison = await compared.catch((error) =>
      key || error.code !== "usage" ? Promise.reject(error) : compareTables(staging, ...sides),
    );
    tables.push({ table: isDatabase(a) || !isDatabase(b) ? ours.name : theirs.name, ...comparison });
    await staging.dispose();
  }
  const same = onlyInA.length + onlyInB.length === 0 && tables.every((table) => table.same);
  return { same, tablesOnlyInA: namesOf(onlyInA), tablesOnlyInB: namesOf(onlyInB), tables };
}
