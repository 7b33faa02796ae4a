import type { ConnectorSource, Written } from "../connectors/connector.ts";
import { isPlainObject } from "../graph/nested-tasks.ts";
import type { Staging } from "../staging/staging.ts";
import type { Column, StagedTable, Table } from "../staging/table.ts";
import { stageValue } from "../staging/table-writer.ts";
import { TableRows } from "./rows.ts";

interface Traits {
  /** The rows are only those that are new since the last run. */
  incremental?: boolean;
  /** What an effect did. */
  written?: Written[];
}

/** What a task gave. */
export type Result = Traits &
  (
    | {
        kind: "value";
        value: unknown;
        /** It is a secret param or derived from one, and is neither shown nor stored. */
        secret?: boolean;
        /** The columns of the tables that it was made from, whose types it keeps if it is staged. */
        like?: readonly Column[];
      }
    | { kind: "table"; table: StagedTable }
    /** Rows that are computed inside their one consumer. */
    | {
        kind: "lazy";
        source: ConnectorSource;
        /** The location that they are still to be read from. */
        address?: string;
        /** No type is a guess, though the table has a `prove`, which only names the task of an error. */
        typesKnown?: boolean;
      }
    | { kind: "skipped" }
  );

/** A result for something that user code gave. */
export function resultOfValue(value: unknown): Result {
  return value instanceof TableRows ? { kind: "table", table: TableRows.tableOf(value) } : { kind: "value", value };
}

/** A value with the `Rows` among its members, and theirs, read into arrays. */
async function withRowsRead(value: unknown, depth = 0): Promise<unknown> {
  if (value instanceof TableRows) return value.document ? (await value.all())[0] : value.all();
  const members = Array.isArray(value) ? value.slice(0, 16) : isPlainObject(value) ? Object.values(value) : [];
  const holdsRows = (member: unknown): boolean =>
    member instanceof TableRows ||
    (isPlainObject(member) && Object.values(member).some((inner) => inner instanceof TableRows));
  if (depth > 1 || !members.some(holdsRows)) return value;
  const entries = await Promise.all(
    Object.entries(value as object).map(async ([key, member]) => [key, await withRowsRead(member, depth + 1)] as const),
  );
  return Array.isArray(value) ? entries.map(([, member]) => member) : Object.fromEntries(entries);
}

/** A result as a table, which may be neither staged nor proven. */
export async function asTable(result: Result, staging: Staging): Promise<Table> {
  if (result.kind === "table") return result.table;
  if (result.kind === "lazy") return result.source.table();
  if (result.kind === "skipped") throw new TypeError("a skipped task has no rows");
  return stageValue(staging, await withRowsRead(result.value), result.like);
}

export async function stagedTableOf(result: Result, staging: Staging): Promise<StagedTable> {
  return staging.stage(await asTable(result, staging));
}

/** The same result, computed now if it was lazy. */
export async function computed(result: Result, staging: Staging): Promise<Result> {
  return result.kind === "lazy"
    ? { kind: "table", table: await stagedTableOf(result, staging), incremental: result.incremental }
    : result;
}

export function sourceOf(result: Result, staging: Staging): ConnectorSource {
  if (result.kind === "lazy") return result.source;
  const value = result.kind === "value" ? result.value : undefined;
  const isWhole = typeof value === "string" || value instanceof Uint8Array;
  return { table: () => asTable(result, staging), value: isWhole ? value : undefined };
}

/** A result as user code gets it. */
export function userValue(result: Result, staging: Staging): unknown {
  if (result.kind === "lazy") throw new TypeError("lazy rows reached user code");
  if (result.kind === "table") return new TableRows(staging, result.table);
  return result.kind === "value" ? result.value : undefined;
}
