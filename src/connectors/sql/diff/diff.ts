import { KirkeError } from "../../../common/error.ts";
import { findFormat } from "../../../formats/catalog.ts";
import { stemOf } from "../../../graph/naming.ts";
import { asWritten, spellingOf } from "../../../staging/source-text.ts";
import type { Staging } from "../../../staging/staging.ts";
import type { Column } from "../../../staging/table.ts";
import { isNumeric } from "../../../types/logical.ts";
import type { ConnectorContext } from "../../connector.ts";
import { connectorFor, isDatabase, type Location } from "../../location.ts";
import { withSession } from "../engines/open.ts";
import { findTable, onlyTable, tableInput } from "../read/read-table.ts";
import { primaryKeyOf } from "../schema/model.ts";
import { named, namesOf, pairByName } from "../schema/names.ts";
import type { Medium } from "./comparable.ts";
import { type Compared, type Comparison, compareTables } from "./compare.ts";

export interface DiffOptions {
  table?: string;
  /** The table in `b`, if its name differs. */
  toTable?: string;
  key?: readonly string[];
  /** As in a read. The encoding is that of `a`. */
  rowSecurity?: boolean;
  encoding?: string;
}

export interface Diff {
  same: boolean;
  tablesOnlyInA: string[];
  tablesOnlyInB: string[];
  tables: (Comparison & { table: string })[];
}

interface Side extends Compared {
  name: string;
  key?: string[];
}

/** A file's rows, or from one snapshot of a database all its tables or one. `guess` names that one if nothing else does. */
async function sidesOf(
  location: Location,
  io: ConnectorContext,
  whole: boolean,
  { table, rowSecurity, encoding, asStored }: DiffOptions & { asStored: boolean },
  guess: string,
): Promise<Side[]> {
  if (!isDatabase(location)) {
    const source = await (await connectorFor(location)).read(location, { encoding }, io);
    if (source.value !== undefined)
      throw new KirkeError("usage", `cannot compare ${location.label}: it does not hold rows`);
    return [{ name: stemOf(location.label), table: await source.table(), ...mediumOf(location) }];
  }
  return withSession(location, { use: "read", rowSecurity, encoding, asStored }, io, async (session) => {
    const { tables } = await session.catalog.holdTables((all) => {
      const name = table ?? named(all, guess)?.name;
      if (whole) return { tables: all.filter(({ kind }) => kind === "table") };
      return { tables: [name ? findTable(session, all, name) : onlyTable(session, all)] };
    });
    const defs = await session.catalog.describe(tables);
    const medium = { spelled: false, unsignedZero: session.capabilities.unsignedZero };
    return Array.fromAsync(defs, async (def) => {
      return {
        name: def.name,
        table: await tableInput(session, def, whole).table(),
        key: primaryKeyOf(def),
        ...medium,
      };
    });
  });
}

function mediumOf(location: Location): Medium {
  const { name, tabular, binary } = findFormat(location) ?? {};
  return name === "parquet"
    ? { spelled: false }
    : { spelled: true, flat: tabular ? (binary ? "cells" : "text") : undefined };
}

/** Stages both sides. Where one has text or bytes, the other's CSV cells count as written: `1.1` is not the text `1.10`. */
async function stagedPair(staging: Staging, given: readonly Side[]): Promise<Side[]> {
  const staged = await Promise.all(given.map(({ table }) => staging.stage(table)));
  const { pairs } = pairByName(staged[0]!.columns, staged[1]!.columns);
  const needsText = ({ type }: Column, other: Column): boolean =>
    other.type === "BLOB"
      ? type !== "VARCHAR"
      : other.type === "VARCHAR" && !other.origin?.numeral && !other.origin?.printed && isNumeric(type);
  return staged.map((table, side) => {
    const names = pairs.filter((pair) => needsText(pair[side]!, pair[1 - side]!)).map((pair) => pair[side]!.name);
    const plain = names.filter((name) => !spellingOf(table, name)?.local);
    return { ...given[side]!, table: asWritten(table, plain) };
  });
}

function refuseStrayFlags(a: Location, b: Location, { table, toTable, rowSecurity }: DiffOptions): void {
  const strays = {
    "--table": table !== undefined && !isDatabase(a) && !isDatabase(b),
    "--to-table": toTable !== undefined && !isDatabase(b),
    "--row-security": rowSecurity && ![a, b].some(({ descriptor }) => descriptor.options.read.includes("rowSecurity")),
  };
  const [flag] = Object.entries(strays).find(([, stray]) => stray) ?? [];
  const labels = flag === "--to-table" ? b.label : `${a.label} or ${b.label}`;
  if (flag) throw new KirkeError("usage", `${flag} does not apply to ${labels}`);
}

/** Compares two tables, files or whole databases. Rows are matched by `key`, or else by a primary key of either side. */
export async function diff(a: Location, b: Location, options: DiffOptions, io: ConnectorContext): Promise<Diff> {
  const { table, toTable, key, rowSecurity } = options;
  refuseStrayFlags(a, b, options);
  const whole = isDatabase(a) && isDatabase(b) && table === undefined && toTable === undefined;
  if (whole && key) throw new KirkeError("usage", "--key is for one table", { hint: "Name it with --table." });
  const asStored = a.kind === b.kind;
  const reads = [
    sidesOf(a, io, whole, { ...options, asStored }, stemOf(b.label)),
    sidesOf(b, io, whole, { table: toTable ?? table, rowSecurity, asStored }, stemOf(a.label)),
  ] as const;
  await Promise.allSettled(reads);
  const [left, right] = await Promise.all(reads);
  const { pairs, onlyInA, onlyInB } = whole
    ? pairByName(left, right)
    : { pairs: [[left[0]!, right[0]!] as const], onlyInA: [], onlyInB: [] };
  const tables: Diff["tables"] = [];
  for (const [ours, theirs] of pairs) {
    const staging = io.staging.child();
    const sides = (await stagedPair(staging, [ours, theirs])) as [Side, Side];
    const shared = (names: string[] | undefined): boolean =>
      Boolean(names?.every((name) => sides.every(({ table }) => named(table.columns, name))));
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
