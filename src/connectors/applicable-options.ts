import { KirkeError } from "../common/error.ts";
import { findFormat, formats } from "../formats/catalog.ts";
import type { CopyOptions } from "../graph/io-options.ts";
import type { Location } from "./location.ts";

/** What a task does with a location. */
export interface LocationUse {
  location: Location;
  use: "read" | "write" | "execute";
  options: CopyOptions;
  /** The formats that a read has found there. Without them, the name and the options tell. */
  formats?: readonly string[];
}

/** Kinds of location, and names of formats, which count wherever the file lies. */
type Places = readonly string[];

const servers = ["postgres", "mysql"];
const databases = [...servers, "sqlite", "duckdb"];
const logins = [...servers, "http", "kafka"];
const stores = ["file", "s3"];
const csv = ["csv", "tsv"];
const grids = [...csv, "xlsx"];
const documents = ["json", "jsonl", "geojson", "yaml"];
const texts = [...csv, ...documents, "text", "lines"];

/** Where each option applies. One that is not here applies everywhere. */
export const optionPlaces: Readonly<Record<string, Places | { read: Places; write: Places }>> = {
  key: [...databases, ...stores, "kafka"],
  toTable: databases,
  rate: ["http"],
  concurrency: { read: [], write: ["http"] },

  format: [...stores, "http", "kafka"],
  // A task's string is written in an encoding whatever the file is called.
  encoding: { read: [...texts, ...servers], write: [...texts, "bytes"] },
  sheet: ["xlsx"],
  rows: [...documents, "kafka"],
  header: grids,
  skipLines: grids,
  nulls: grids,
  keepEmptyRows: grids,
  delimiter: csv,
  decimal: csv,
  quote: csv,
  escape: csv,
  dateFormat: csv,
  inferTypes: csv,
  padRows: grids,
  spreadsheet: csv,
  lineEnding: [...csv, "jsonl", "text", "lines"],

  username: logins,
  password: logins,
  tls: logins,
  table: databases,
  query: databases,
  params: databases,
  rowSecurity: ["postgres"],
  addColumns: [...databases, ...stores],
  returning: databases,
  convert: databases,
  targetTriggers: databases,

  headers: { read: ["http"], write: ["http", "kafka"] },
  bearer: ["http", "kafka"],
  method: ["http"],
  searchParams: ["http"],
  body: ["http"],
  paging: ["http"],
  cursorParam: ["http"],
  batch: ["http"],
  wrap: ["http"],
  sasl: ["kafka"],
  registry: ["kafka"],
  metadata: ["kafka"],
  schemaName: ["kafka"],
  maxMessageBytes: ["kafka"],
};

/** Options that choose the rows or the columns of a result, which would be another result without them. */
const essential = ["query", "params", "metadata", "returning"];

/** Options that any task takes, and that only set its pace. */
const pacing = ["rate", "concurrency"];

const titles: Record<string, string> = {
  file: "files",
  s3: "S3",
  http: "HTTP",
  kafka: "Kafka",
  postgres: "Postgres",
  mysql: "MySQL",
  sqlite: "SQLite",
  duckdb: "DuckDB",
};

const holdsFiles = ({ kind }: Location): boolean => [...stores, "http"].includes(kind);

/** The format that a location's name and options give. Undefined if only its server or its files can tell. */
export function formatOf({ location, use, options }: LocationUse): string | undefined {
  if (!holdsFiles(location)) return undefined;
  const { kind, label, address } = location;
  const { format, delimiter, batch, wrap } = options;
  const found = findFormat({ format, label })?.name;
  const vague = format === undefined && (found === undefined || found === "text");
  if (kind === "http" && use === "read")
    return vague || (format === undefined && found === "bytes") ? undefined : found;
  if (kind === "http" && (!found || batch !== undefined || wrap !== undefined)) return "JSON requests";
  if (use === "write" && !found && kind === "s3" && label.endsWith("/")) return "jsonl";
  if (vague && delimiter !== undefined && (found || use === "write" || address === "-")) return "csv";
  return found ?? (use === "write" && address === "-" ? "jsonl" : undefined);
}

function placesOf(name: string, use: LocationUse["use"]): Places | undefined {
  const places = optionPlaces[name];
  return places && "read" in places ? places[use === "read" ? "read" : "write"] : places;
}

function formatsOf(one: LocationUse): readonly string[] {
  if (!holdsFiles(one.location)) return [];
  const format = formatOf(one);
  return one.formats ?? (format ? [format] : formats.map(({ name }) => name));
}

/** Whether an option has, or may turn out to have, a use there. */
export function applies(name: string, one: LocationUse): boolean {
  const places = placesOf(name, one.use);
  return !places || places.includes(one.location.kind) || formatsOf(one).some((format) => places.includes(format));
}

/**
 * The options that apply to a location. Any other is an error, or is left out with a notice if it only sets the pace.
 * So is one that describes another kind of place, where the options were written for `several`.
 */
export function applicableOptions(one: LocationUse, notice: (message: string) => void, several = false): CopyOptions {
  const { location, use, options } = one;
  if (location.readOnly && use !== "read")
    throw new KirkeError("usage", `cannot change ${location.label}: its settings make it read-only`);
  const entries = Object.entries(options).filter(([name, value]) => {
    if (value === undefined || applies(name, one)) return true;
    const places = placesOf(name, use)!;
    const format = places.some((place) => !titles[place]) && (one.formats?.join(", ") || formatOf(one));
    const label = location.address === "-" ? `standard ${use === "read" ? "input" : "output"}` : location.label;
    const action = { read: "a read of", write: "a write to", execute: "SQL in" }[use];
    const message = `"${name}" does not apply to ${action} ${label}${format ? ` as ${format}` : ""}`;
    if (several ? essential.includes(name) : !pacing.includes(name)) {
      const hint = `It is for ${new Intl.ListFormat("en-GB").format(places.map((place) => titles[place] ?? place))}.`;
      throw new KirkeError("usage", message, { hint });
    }
    notice(`${message}, and is left out`);
    return false;
  });
  return Object.fromEntries(entries);
}
