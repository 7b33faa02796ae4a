import { KirkeError } from "../../../common/error.ts";
import { suggest } from "../../../common/suggest.ts";
import type { Conversion } from "../../../graph/database-options.ts";
import type { Column } from "../../../staging/table.ts";
import { TIMESTAMPTZ } from "../../../types/logical.ts";
import type { NativeType } from "../schema/model.ts";
import { named, namesOf } from "../schema/names.ts";
import type { Job } from "./table-write.ts";

// Which columns the `convert` option names, and what they become. `fit-converted.ts` converts their values.

const CONVERSIONS: readonly Conversion[] = ["epoch-s", "epoch-ms", "microseconds", "round"];

/** A write's conversions by the name of the column as the user gave it, for each job that has any. */
export type Conversions = ReadonlyMap<string, Conversion>;

const tableNames = ({ input, target }: Job): string[] => [
  ...new Set([input.like?.name ?? input.name, input.name, target.name]),
];

/** The job and the column that a key names. Names may hold dots, so the longest table that it starts with is meant. */
function splitKey(jobs: readonly Job[], key: string): [Job, string] {
  const { session, part } = jobs[0]!;
  const tables = jobs.flatMap((job) => tableNames(job).map((name) => ({ name, job })));
  for (let dot = key.lastIndexOf("."); dot > 0; dot = key.lastIndexOf(".", dot - 1)) {
    const name = key.slice(0, dot);
    const table =
      named(tables, name) ??
      named(tables, name.replace(/^(public|main)\./, "")) ??
      named(tables, session.dialect.newTable(name).name);
    if (table) return [table.job, key.slice(dot + 1)];
  }
  if (part === undefined) return [jobs[0]!, key];
  const name = key.slice(0, Math.max(0, key.lastIndexOf(".")));
  if (name === "") {
    const likely = jobs.find(({ input }) => named(input.like?.columns ?? [], key)) ?? jobs[0]!;
    throw new KirkeError("usage", `convert: "${key}" does not say which table it is a column of`, {
      hint: `Write it as "${likely.input.name}.${key}".`,
    });
  }
  throw new KirkeError("usage", `convert: there is no table "${name}" among those that are written`, {
    hint: suggest(name, [...new Set(namesOf(tables))]),
  });
}

/** The conversions by the rows' own names for their columns. */
export function conversionsFor(job: Job, columns: readonly { name: string }[]): Conversions {
  const found = new Map<string, Conversion>();
  // Rows of no known shape have nothing to convert.
  if (columns.length === 0) return found;
  for (const [name, how] of job.conversions ?? []) {
    const [table] = tableNames(job);
    const column = named(columns, name) ?? named(columns, `${table}.${name}`);
    if (!column) {
      const known = namesOf(columns).map((other) => (name.includes(".") ? `${table}.${other}` : other));
      throw new KirkeError("usage", `convert: "${table}" has no column "${name}"`, { hint: suggest(name, known) });
    }
    if (found.has(column.name)) throw twice(column.name);
    found.set(column.name, how);
  }
  return found;
}

const twice = (column: string): KirkeError => new KirkeError("usage", `convert names "${column}" twice`);

/** Checks the `convert` option, and gives each job its part of it. */
export function assignConversions(jobs: readonly Job[]): void {
  for (const [key, how] of Object.entries(jobs[0]?.options.convert ?? {})) {
    if (!CONVERSIONS.includes(how)) {
      throw new KirkeError("usage", `convert: "${how}" is not a conversion`, {
        hint: suggest(String(how), CONVERSIONS),
      });
    }
    const [job, column] = splitKey(jobs, key);
    if (job.conversions?.has(column)) throw twice(column);
    job.conversions = new Map(job.conversions).set(column, how);
    // A copy knows its columns already, and need not load other tables before it finds the mistake.
    if (job.input.like && !job.input.reshaped) conversionsFor(job, job.input.like.columns);
  }
}

/** The columns as a new table, or a new column, has to be made for them. */
export function convertedColumns(job: Job, columns: readonly Column[]): readonly Column[] {
  const conversions = conversionsFor(job, columns);
  return columns.map((column) => {
    const { name, required, origin } = column;
    const how = conversions.get(name);
    if (!how) return column;
    if (how === "microseconds") return { name, required, type: "INTERVAL", origin: job.session.types.duration };
    if (how !== "round") return { name, required, type: TIMESTAMPTZ };
    // SQLite does not hold its values to the places that a column declares.
    const declared = (origin as NativeType | undefined)?.holds;
    return declared?.startsWith("DECIMAL(") && origin!.engine === "sqlite" ? { ...column, type: declared } : column;
  });
}
