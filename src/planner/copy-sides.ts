import { KirkeError } from "../common/error.ts";
import { applies, formatOf, type LocationUse } from "../connectors/applicable-options.ts";
import { isDatabase, type Location } from "../connectors/location.ts";
import { parseLocation } from "../connectors/parse-location.ts";
import type { CopyOptions, ReadOptions, WriteOptions } from "../graph/io-options.ts";
import { stemOf } from "../graph/naming.ts";
import { readOptionNames, writeOptionNames } from "../graph/option-kinds.ts";

const REQUEST_OPTIONS = ["retries", "timeout", "concurrency"] as const;

export interface CopySides {
  from: Location;
  to: Location;
  source: ReadOptions;
  target: WriteOptions;
  wholeDatabase: boolean;
}

/** `format` is for the side that has no other way to tell it. A web server and a topic have one. */
function formatIsTargets(from: Location, to: Location, format: unknown): boolean {
  if (format === "avro") return from.descriptor.capabilities.holds !== "messages";
  const unnamed = (location: Location): boolean =>
    location.descriptor.capabilities.holds === "files" && !/\.\w+$/.test(location.label.replace(/[?#].*/, ""));
  return from.address !== "-" && (to.address === "-" || isDatabase(from) || (unnamed(to) && !unnamed(from)));
}

/** Where both sides could take an option it goes to the source alone, so that a credential never reaches two servers. */
function isTargets(name: string, from: LocationUse, to: LocationUse): boolean {
  if (!applies(name, to)) return false;
  // A database seldom needs an encoding, and a server seldom sends a workbook under a name that does not say so.
  if (name === "encoding" && isDatabase(from.location)) return true;
  if (name === "sheet" && formatOf(to) === "xlsx") return formatOf(from) !== "xlsx";
  return !applies(name, from);
}

/** Shares a copy's options out between its two sides. One that neither takes is left for a side to refuse. */
export function copySides(givenFrom: unknown, givenTo: unknown, options: CopyOptions): CopySides {
  const [from, to] = [parseLocation(givenFrom), parseLocation(givenTo)];
  const [source, target]: [Record<string, unknown>, Record<string, unknown>] = [{}, {}];
  const { format, table, ...others } = options;
  if (format !== undefined) (formatIsTargets(from, to, format) ? target : source).format = format;
  if (format !== undefined && from.address === "-" && to.address === "-") source.format = target.format = format;
  const reading: LocationUse = { location: from, use: "read", options: { ...others, ...source, ...options.source } };
  const writing: LocationUse = { location: to, use: "write", options: { ...others, ...target, ...options.target } };
  for (const [name, value] of Object.entries(others)) {
    if (value === undefined) continue;
    const [reads, writes] = [readOptionNames.includes(name), writeOptionNames.includes(name)];
    if (reads && writes) (isTargets(name, reading, writing) ? target : source)[name] = value;
    else if (reads || name === "schema") source[name] = value;
    else if (writes || name === "toTable") target[name] = value;
    else if ([...REQUEST_OPTIONS, "rate"].includes(name)) {
      if (applies(name, writing)) target[name] = value;
      if (applies(name, reading) || !applies(name, writing)) source[name] = value;
    }
  }
  if (table !== undefined && (isDatabase(from) || !isDatabase(to))) source.table = table;
  Object.assign(source, options.source);
  const named = source.table ?? source.query ?? options.toTable ?? options.target?.table;
  const wholeDatabase = isDatabase(from) && isDatabase(to) && named === undefined;
  if (isDatabase(to) && !wholeDatabase) {
    delete target.toTable;
    target.table =
      options.toTable ??
      table ??
      source.table ??
      options.sheet ??
      (isDatabase(from) ? undefined : stemOf(from.label).replace(/^-$|.*[*?[{].*/, "") || undefined);
  }
  Object.assign(target, options.target);
  const perRequest = REQUEST_OPTIONS.find((name) => options.target?.[name] !== undefined);
  if (perRequest && !to.descriptor.capabilities.retriesItself) {
    throw new KirkeError("usage", `"${perRequest}" applies to a target alone only over HTTP`, {
      hint: "Give it to the copy itself.",
    });
  }
  if (!wholeDatabase && (options.tables || options.include)) {
    throw new KirkeError("usage", "`tables` and `include` are for copying one whole database to another");
  }
  const triggers = Object.values(options.triggers ?? {}).flat();
  const forOneTable =
    ["cursor", "schema", "params"].find((name) => source[name] !== undefined) ??
    (options.once !== undefined ? "once" : triggers.some((one) => one?.kind === "validator") && "a validator");
  if (wholeDatabase && forOneTable) {
    throw new KirkeError("usage", `${forOneTable} applies to one table, not to a whole database`, {
      hint: "Name a `table`, or reshape one through `tables`.",
    });
  }
  return { from, to, source, target, wholeDatabase };
}
