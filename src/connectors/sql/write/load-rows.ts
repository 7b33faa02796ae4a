import { KirkeError } from "../../../common/error.ts";
import { quoteName } from "../../../staging/quote.ts";
import { asWritten } from "../../../staging/source-text.ts";
import type { Column, Table } from "../../../staging/table.ts";
import type { Feed } from "../engines/contract/bulk.ts";
import { FatalError } from "../engines/contract/driver.ts";
import type { Session } from "../engines/session.ts";
import type { BulkStream, ColumnDef } from "../schema/model.ts";
import { type ConversionError, findMisfits, misfitError, withoutMisfits } from "./conversion-errors.ts";
import { conversionsFor, convertedColumns } from "./convert-option.ts";
import { fittedTable, isRefusal, type Route, withoutAmbiguous } from "./fit.ts";
import { fitConverted } from "./fit-converted.ts";
import { wantedAsWritten } from "./mapping.ts";
import type { Job } from "./table-write.ts";

/** Where the rows' columns go in one attempt. A column that the target computes has no place. */
export interface Placement {
  targets: (ColumnDef | undefined)[];
  /** The target's columns that must not be NULL for a reason of the write's own. */
  key: readonly string[];
  /** Takes the rows. It starts afresh each time, and what it did is undone if it fails. */
  run(send: (into: string, fresh: boolean) => Promise<number>, columns: ColumnDef[]): Promise<void>;
}

export interface Loader {
  place(columns: readonly Column[]): Promise<Placement>;
  /** Changes the plan so that these columns may fit. False if nothing is left to change. */
  loosen?(misfits: readonly ConversionError[]): boolean;
}

const mayRetry = (error: unknown): boolean =>
  error instanceof KirkeError && (error.code === "data" || error.code === "task") && !(error instanceof FatalError);

/** Whether the target's type takes every value of the source's as it is printed, or else refuses it. */
function takesAsItIs(session: Session, column: Column, { type }: ColumnDef): boolean {
  const own = session.types.typeFor(column, {});
  return own.type === type.type || (own.holds === "VARCHAR" && type.type === session.types.anyText);
}

function sender(job: Job, columns: ColumnDef[], feed: Feed): (into: string, fresh: boolean) => Promise<number> {
  const { session, part } = job;
  const totalRows = "table" in feed ? feed.table.count : undefined;
  const onRows = (rows: number): void =>
    session.io.progress({ part, rows: Math.min(rows, totalRows ?? rows), totalRows });
  return async (into, fresh) => {
    const { stored, skipped } =
      columns.length === 0
        ? { stored: 0, skipped: 0 }
        : await session.bulk.load({ into, columns, feed, fresh, onRows });
    job.skipped = skipped;
    onRows(stored);
    return stored;
  };
}

async function tryStream(job: Job, loader: Loader, stream: BulkStream): Promise<boolean> {
  const { session } = job;
  const { targets, run } = await loader.place(stream.columns);
  if (!stream.columns.every((column, at) => !targets[at] || takesAsItIs(session, column, targets[at]))) return false;
  const columns = targets.filter((target) => target !== undefined);
  const names = stream.columns.filter((_, at) => targets[at]).map(({ name }) => name);
  try {
    await run(sender(job, columns, { stream, names }), columns);
    return true;
  } catch (error) {
    // This way is a bet that every value fits. The other finds the ones that do not, where a server has not named them.
    const final = stream.engine === session.engine && session.capabilities.namesRefusedRows && !session.io.reject;
    if (mayRetry(error) && !final) return false;
    throw error;
  }
}

function routesOf(job: Job, table: Table, { targets, key }: Placement): Route[] {
  const { session, def, isNew } = job;
  const conversions = conversionsFor(job, table.columns);
  return table.columns.flatMap((column, at) => {
    const target = targets[at];
    if (!target) return [];
    const filledIn = !isNew && ((target.identity && session.capabilities.identityFillsNull) || def?.triggers);
    const required = key.includes(target.name) || Boolean(target.required && !filledIn);
    const how = conversions.get(column.name);
    const route: Route = how
      ? { column, target, required, ...fitConverted(session, column, target.type, how) }
      : { column, target, required, fitted: session.types.fit(quoteName(column.name), column, target.type) };
    return [withoutAmbiguous(route, job.mode === "merge" && key.includes(target.name))];
  });
}

/** Code that is used to a driver may pass `JSON.stringify(value)` where it means the value. Only staged rows are looked at. */
async function noticeEncodedJson({ session: { io } }: Job, table: Table, routes: readonly Route[]): Promise<void> {
  for (const { column, target } of table.count === undefined ? [] : routes) {
    if (column.type !== "VARCHAR" || column.text !== "string" || target.type.holds !== "JSON") continue;
    const text = quoteName(column.name);
    const found = await io.staging.texts(
      `select 'JSON' from (${table.sql}) where left(${text}, 1) in ('{', '[') and json_valid(${text}) limit 1`,
    );
    if (found.length > 0)
      io.notice(
        `"${column.name}" has strings that spell JSON, and they were stored as strings. To store what they spell, parse them first.`,
      );
  }
}

/**
 * Loads a job's rows by the quickest way that proves to be exact: server to server, a CSV file as it is, or through
 * DuckDB. Each failure is undone and answered by a surer way, until the rows are in or the value at fault is known.
 */
export async function loadRows(job: Job, loader: Loader): Promise<void> {
  const { session, input } = job;
  const { io } = session;
  if (
    input.stream &&
    !job.conversions &&
    session.bulk.takes(input.stream) &&
    (await tryStream(job, loader, input.stream))
  )
    return;
  let table = await input.table();
  if (!session.capabilities.savepoints) table = await io.staging.stage(table);
  for (;;) {
    const placement = await loader.place(convertedColumns(job, table.columns));
    const routes = routesOf(job, table, placement);
    const texts = job.isNew ? [] : wantedAsWritten(table, routes);
    if (texts.length > 0) {
      table = asWritten(table, texts);
      continue;
    }
    const fitted = fittedTable(table, routes);
    let misfits = session.capabilities.savepoints ? [] : await findMisfits(io.staging, table, routes);
    if (misfits.length === 0) {
      try {
        const columns = routes.map(({ target }) => target);
        await placement.run(sender(job, columns, { table: fitted }), columns);
        return await noticeEncodedJson(job, table, routes);
      } catch (error) {
        if (!mayRetry(error) || !session.capabilities.savepoints) throw error;
        if (table.prove || (fitted.csvFile && session.capabilities.loadsVerbatim)) {
          table = table.prove ? await table.prove() : { ...table, csvFile: undefined };
          continue;
        }
        misfits = isRefusal(error) ? await findMisfits(io.staging, table, routes) : [];
        if (misfits.length === 0) throw error;
      }
    }
    if (loader.loosen?.(job.conversions ? await findMisfits(io.staging, table, routes, true) : misfits)) continue;
    if (!io.reject) throw misfitError(misfits[0]!, input.name);
    table = await withoutMisfits(io, table, routes);
    // A replace would otherwise empty its table.
    if (table.count === 0) throw misfitError(misfits[0]!, input.name);
  }
}
