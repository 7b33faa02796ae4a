import { KirkeError } from "../../../common/error.ts";
import type { Column, Table } from "../../../staging/table.ts";
import type { Feed, LoadCounts } from "../engines/contract/bulk.ts";
import { withSavepoint } from "../engines/contract/driver.ts";
import type { BulkStream, TableDef } from "../schema/model.ts";
import type { ColumnMatch, SchemaDiff } from "../schema/schema-diff.ts";
import { type ConversionError, errorFor, findConversionErrors, rejectUnfit } from "./conversion-errors.ts";
import { type ColumnMapping, isRefusal, mapColumns, mappedTable, noticeEncodedJson } from "./mapping.ts";
import { keyColumns, type TableWrite } from "./table-write.ts";

/** The table that takes the rows in one attempt, and which of its columns takes each of theirs. */
export interface Placement {
  table: TableDef;
  diff: SchemaDiff;
  /** Makes a new table, as part of the attempt. */
  create?(): Promise<void>;
}

export interface Destination<P extends Placement> {
  /** The rows in the form that the table wants them in. */
  prepare?(rows: Table): Promise<Table>;
  place(columns: readonly Column[]): Promise<P>;
  /** Changes what `place` gives, so that these values may fit. False if nothing is left to change. */
  widen?(placement: P, errors: readonly ConversionError[]): boolean;
}

/** How one attempt ended. Unless the rows are loaded, all that it did is undone. */
type Outcome<P> =
  | { kind: "loaded"; placement: P }
  /** The failure may be due to a guess: of a type, or that the server reads a file as Kirke does. */
  | { kind: "unproven"; rows: Table }
  /** The table cannot hold some values. */
  | { kind: "unfit"; rows: Table; placement: P; mappings: ColumnMapping[]; errors: ConversionError[] };

const mayRetry = (error: unknown): boolean =>
  error instanceof KirkeError && (error.code === "data" || error.code === "task") && !error.abortedTransaction;

/** A column that the table computes takes no values. */
const filledBy = ({ diff }: Placement): ColumnMatch[] => diff.matched.filter(({ target }) => !target.generated);

/** The table's names for the columns that the mode matches rows by. */
function keyOf(write: TableWrite, { diff: { matched } }: Placement): string[] {
  if (!write.mode.keyed || matched.length === 0) return [];
  const targets = new Map(matched.map(({ column, target }) => [column, target.name]));
  return keyColumns(write, [...targets.keys()]).map((column) => targets.get(column)!);
}

/** Makes the table if it is new, and hands the rows to the mode. Both are undone if either fails. */
function store(write: TableWrite, placement: Placement, feed: Feed): Promise<void> {
  const { session, mode, part } = write;
  const { table, diff, create } = placement;
  const [columns, key] = [filledBy(placement).map(({ target }) => target), keyOf(write, placement)];
  const totalRows = "table" in feed ? feed.table.count : undefined;
  const onRows = (rows: number): void =>
    session.io.progress({ part, rows: Math.min(rows, totalRows ?? rows), totalRows });
  const send = async (into: string, fresh: boolean): Promise<LoadCounts> => {
    const loaded = await session.bulk.load({ into, columns, feed, fresh, onRows });
    onRows(loaded.stored);
    return loaded;
  };
  const work = async (): Promise<void> => {
    await create?.();
    if (columns.length > 0) await mode.load(write, table, { columns, omitted: diff.extra, key, send });
  };
  if (session.capabilities.lacksSavepoints) return work();
  return session.driver.attempt?.(work, table, create !== undefined) ?? withSavepoint(session.driver, work);
}

/** Passes another database's bytes on as they are, as a bet that every value fits. False if that did not load them. */
async function loadStream(write: TableWrite, placement: Placement, stream: BulkStream): Promise<boolean> {
  const { engine, capabilities, types, io } = write.session;
  // The target's type must take every value of the source's as it is printed, or else refuse it.
  const takes = ({ column, target }: ColumnMatch): boolean => {
    const own = types.typeFor(column, {});
    return own.type === target.type.type || (own.holds === "VARCHAR" && target.type.type === types.anyText);
  };
  const filled = filledBy(placement);
  if (!filled.every(takes)) return false;
  try {
    await store(write, placement, { stream, names: filled.map(({ column }) => column.name) });
    return true;
  } catch (error) {
    const isExplained = stream.engine === engine && capabilities.namesRefusedRows && !io.reject;
    if (isExplained || !mayRetry(error)) throw error;
    return false;
  }
}

/** Converts the rows in staging and loads them. */
async function loadTable<P extends Placement>(
  write: TableWrite,
  destination: Destination<P>,
  given: Table,
): Promise<Outcome<P>> {
  const { capabilities, io } = write.session;
  const rows = (await destination.prepare?.(given)) ?? given;
  const placement = await destination.place(rows.columns);
  const mappings = mapColumns(write, rows, placement.diff, keyOf(write, placement));
  const findUnfit = async (): Promise<Outcome<P> | undefined> => {
    const errors = await findConversionErrors(io.staging, rows, mappings);
    return errors[0] && { kind: "unfit", rows: { ...rows, csvFile: undefined }, placement, mappings, errors };
  };
  // Where a failure cannot be undone, the values are checked before they are sent.
  const unfitBefore = capabilities.lacksSavepoints && (await findUnfit());
  if (unfitBefore) return unfitBefore;
  const table = mappedTable(rows, mappings);
  try {
    await store(write, placement, { table });
  } catch (error) {
    if (!mayRetry(error) || capabilities.lacksSavepoints) throw error;
    if (rows.prove || (table.csvFile && capabilities.loadsVerbatim)) return { kind: "unproven", rows: given };
    const unfit = isRefusal(error) && (await findUnfit());
    if (!unfit) throw error;
    return unfit;
  }
  await noticeEncodedJson(io, rows, mappings);
  return { kind: "loaded", placement };
}

/** Loads a write's rows by the quickest way that proves to be exact. Each step answers the failure of the one before. */
export async function loadRows<P extends Placement>(write: TableWrite, destination: Destination<P>): Promise<P> {
  const { session, input, conversions } = write;
  const { bulk, io } = session;
  const load = (rows: Table): Promise<Outcome<P>> => loadTable(write, destination, rows);

  // 1. From server to server.
  if (input.stream && !conversions && bulk.takes(input.stream)) {
    const placement = await destination.place(input.stream.columns);
    if (await loadStream(write, placement, input.stream)) return placement;
  }

  // 2. As the rows come, and then without each guess about them.
  let outcome = await load(await input.table());
  while (outcome.kind === "unproven")
    outcome = await load((await outcome.rows.prove?.()) ?? { ...outcome.rows, csvFile: undefined });

  // 3. Into wider columns, if the table is new. No column would take a value that `convert` itself refuses.
  while (outcome.kind === "unfit" && destination.widen) {
    const { rows, placement, mappings } = outcome;
    const errors = conversions ? await findConversionErrors(io.staging, rows, mappings, true) : outcome.errors;
    if (!destination.widen(placement, errors)) break;
    outcome = await load(rows);
  }

  // 4. Without the rows that do not fit, unless none is left: a replace would then empty its table.
  if (outcome.kind === "unfit" && io.reject) {
    const rest = await rejectUnfit(io, outcome.rows, outcome.mappings);
    if (rest.count !== 0) outcome = await load(rest);
  }
  if (outcome.kind === "loaded") return outcome.placement;
  throw errorFor((outcome as { errors: ConversionError[] }).errors[0]!, input.name);
}
