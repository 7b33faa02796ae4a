import { KirkeError } from "../../../common/error.ts";
import type { CopyOptions } from "../../../graph/io-options.ts";
import type { Session } from "../engines/session.ts";
import { findTable } from "../read/read-table.ts";
import type { TableChoice, TableName } from "../schema/model.ts";
import { namesOf, quoted } from "../schema/names.ts";

export interface TableOptions extends Pick<CopyOptions, "include"> {
  tables?: Readonly<Record<string, boolean | ((...args: never[]) => unknown)>>;
}

export interface ChosenTables extends Required<TableChoice> {
  /** For each of `tables`, the name in the option `tables` of the function that reshapes it. */
  reshapers: (string | undefined)[];
  notices: string[];
}

/** What the option `tables` says of one table, by its own entry or by those of the tables that it inherits from. */
interface Treatment {
  leftOut: boolean;
  reshapers: string[];
}

/**
 * The tables that a copy of a database takes. Every name given must be a table's. A table's rows include those of the
 * tables that inherit from it, so its entry in `tables` holds for those that have none.
 */
export function chooseTables(
  source: Session,
  all: readonly TableName[],
  { tables = {}, include }: TableOptions,
): ChosenTables {
  const find = (name: string): TableName => {
    const table = findTable(source, all, name);
    if (table.kind !== "partition") return table;
    throw new KirkeError("usage", `"${name}" is a partition`, { hint: "Name the table that it is part of." });
  };
  const included = include && new Set(include.map(find));
  const entries = new Map<TableName, string>();
  for (const name of Object.keys(tables)) {
    const table = find(name);
    if (entries.has(table)) throw new KirkeError("usage", `tables names "${table.name}" twice`);
    entries.set(table, name);
  }
  const links = all.flatMap((parent) => (parent.children ?? []).map((child) => ({ child, parent })));
  const byChild = Map.groupBy(links, ({ child }) => child);
  const parentsOf = ({ name }: TableName): TableName[] => byChild.get(name)?.map(({ parent }) => parent) ?? [];
  const treatmentOf = (table: TableName): Treatment => {
    const entry = entries.get(table);
    const choice = entry === undefined ? undefined : tables[entry];
    if (choice) return { leftOut: false, reshapers: choice === true ? [] : [entry!] };
    const above = parentsOf(table).map(treatmentOf);
    return {
      leftOut: choice === false || (!included?.has(table) && above.some(({ leftOut }) => leftOut)),
      reshapers: [...new Set(above.flatMap(({ reshapers }) => reshapers))],
    };
  };
  const wanted = included ?? new Set([...all.filter(({ kind }) => kind === "table"), ...entries.keys()]);
  const chosen = new Set([...wanted].filter((table) => !treatmentOf(table).leftOut));
  const leftOut = new Set(
    all.filter((table) => !chosen.has(table) && (entries.has(table) || treatmentOf(table).leftOut)),
  );
  /** The copied tables in which a table's rows arrive. */
  const destinationsOf = (table: TableName): TableName[] =>
    chosen.has(table) ? [table] : leftOut.has(table) ? [] : parentsOf(table).flatMap(destinationsOf);
  for (const table of all) {
    const { reshapers } = treatmentOf(table);
    const applied = destinationsOf(table).map((destination) => treatmentOf(destination).reshapers[0]);
    const missed = reshapers.find((name) => applied.some((other) => other !== name));
    if (missed === undefined) continue;
    const message = `"${table.name}" inherits from several tables, and tables.${missed} is for only one`;
    const hint = `Give "${table.name}" its own entry in tables: a function, true or false.`;
    throw new KirkeError("usage", message, { hint });
  }
  const inheriting = (list: Iterable<TableName>): TableName[] => [...list].filter((table) => !entries.has(table));
  const reshaperOf = (table: TableName): string | undefined => treatmentOf(table).reshapers[0];
  const notices = [...Map.groupBy(inheriting(chosen), reshaperOf)].flatMap(([name, children]) =>
    name === undefined
      ? []
      : `tables.${name} also ran on the tables that inherit from it: ${quoted(namesOf(children))}`,
  );
  const dropped = inheriting(leftOut);
  if (dropped.length > 0) notices.push(`left out with the table that they inherit from: ${quoted(namesOf(dropped))}`);
  return { tables: [...chosen], leftOut: [...leftOut], reshapers: [...chosen].map(reshaperOf), notices };
}
