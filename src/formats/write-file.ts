import { constants, statSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { KirkeError } from "../common/error.ts";
import { quoteName } from "../common/quote.ts";
import { suggest } from "../common/suggest.ts";
import type { Counts } from "../graph/io-options.ts";
import { asWritten, withValues } from "../staging/source-text.ts";
import { rowsFrom, type StagedTable, type Table, transformed, withProof } from "../staging/table.ts";
import { emptyTable } from "../staging/table-writer.ts";
import { chunksOf, writeChunks } from "./bytes.ts";
import { findFormat, formatFor, wantsGzip } from "./catalog.ts";
import type { ExistingFile, Format, FormatContext, Preview, Source, TargetFile, WriteRequest } from "./contract.ts";
import { writeTexts } from "./encoding.ts";
import { checkAmbiguous, noticeTextCells, textKeys } from "./existing-columns.ts";
import { isGzip, packed, unpacked } from "./gzip.ts";
import { appending, joined, type Merged, merged } from "./merge.ts";
import { containerOf, notRows } from "./not-rows.ts";
import { ownRows } from "./own-keys.ts";
import { unmergeable } from "./refuse.ts";

export interface FileCounts extends Counts {
  /** Given on a dry run. */
  preview?: Preview;
}

/** What one write has to work with. Its formats see neither gzip nor the real target. */
interface Job {
  format: Format;
  file: TargetFile;
  options: WriteRequest;
  io: FormatContext;
}

/** `tail`: the path holds only what is to follow the existing file. */
type Outcome = Pick<Merged, "counts" | "changes"> & { tail?: boolean };

const SAMPLE_ROWS = 5;

export function checkWriteOptions(label: string, options: WriteRequest): void {
  const { mode = "replace", key = [], incremental } = options;
  const refuse = (why: string, hint?: string): never => {
    throw new KirkeError("usage", `cannot write ${label}: ${why}`, { hint });
  };
  if (mode === "merge" && key.length === 0)
    refuse("a merge needs a key", "Set `key` to the columns that identify a row.");
  if (incremental && mode === "replace")
    refuse("replacing it with only the new rows would lose the earlier ones", "Set `mode` to append or merge.");
}

/** The rows under the names that the file has for their columns. */
function named(table: Table, { names, byOrder }: ExistingFile, { file, options }: Job): Table {
  if (!names) return table;
  if (byOrder) {
    const { length } = table.columns;
    const why = `it has ${names.length} and no header`;
    if (length !== names.length && length > 0)
      throw new KirkeError("data", `cannot add rows of ${length} columns to ${file.label}: ${why}`);
    const columns = table.columns.map((column, index) => ({ ...column, name: names[index]! }));
    return withValues(table, columns, new Map(table.columns.map(({ name }, at) => [names[at]!, quoteName(name)])));
  }
  const unknown = table.columns.find(({ name }) => !names.includes(name));
  if (!unknown || options.addColumns) return table;
  throw new KirkeError("data", `cannot add to ${file.label}: it has no column "${unknown.name}"`, {
    column: unknown.name,
    hint: `${suggest(unknown.name, names)} \`addColumns\` adds the columns that a file lacks.`,
  });
}

function keyIndex({ columns }: Table, key: string, label: string): number {
  const names = columns.map(({ name }) => name);
  if (names.includes(key)) return names.indexOf(key);
  const hint = suggest(key, names);
  throw new KirkeError("usage", `cannot merge into ${label}: the rows have no column "${key}"`, { hint });
}

async function rewrite(existing: ExistingFile, old: Table, table: Table, { file, io }: Job): Promise<void> {
  for (const { name, type } of existing.names ? old.columns : []) {
    const now = table.columns.find((column) => column.name === name)!.type;
    if (now !== type) io.notice(`${file.label}: column "${name}" went from ${type} to ${now} to hold the new rows.`);
  }
  await existing.rewrite!({ ...table, document: false }, file.path);
}

/** The table with only these columns. Rows with keys of their own can have thousands between them. */
function narrowed({ columns, sql, count }: Table, names: readonly string[], record?: Table["record"]): Table {
  return { ...rowsFrom({ columns: columns.filter(({ name }) => names.includes(name)), record }, `(${sql})`), count };
}

/** The rows of a merge with only their key columns, if their records say all the rest. */
function keysAndRecords(table: Table, keys: readonly string[]): Table {
  const hasKeys = keys.every((key) => table.columns.some(({ name }) => name === key));
  return table.record?.holds === "text" && hasKeys ? narrowed(table, keys, table.record) : table;
}

async function merge(table: Table, existing: ExistingFile | undefined, job: Job): Promise<Outcome> {
  const { format, file, options, io } = job;
  let rows = existing ? named(table, existing, job) : table;
  const indexes = [options.key!].flat().map((name) => keyIndex(table, name, file.label));
  const keyNames = indexes.map((index) => rows.columns[index]!.name);
  await checkAmbiguous(io.staging, rows, keyNames, existing, file.label);
  const ownKeys = existing ? existing.ownKeys : rows.record;
  const compared = (given: Table): Table => (ownKeys ? transformed(given, (all) => narrowed(all, keyNames)) : given);
  const old = await io.staging.stage(compared(existing ? await existing.table() : emptyTable(rows.columns)));
  if (existing && !existing.asWritten) rows = asWritten(rows, await textKeys(io.staging, rows, keyNames, old));
  const key = indexes.map((index) => rows.columns[index]!);
  const absent = key.find(({ name }) => old.count > 0 && !old.columns.some((column) => column.name === name));
  if (absent) throw unmergeable(file.label, `it has no column "${absent.name}"`);
  const adapted = compared(existing?.adapt?.(rows) ?? rows);
  const result = await merged(io.staging, old, adapted, key, file.label, existing);
  const { placement, counts } = result;
  if (!existing) {
    const all = rowsFrom(rows, `(${placement.place(rows).sql})`);
    await format.write(all, file, options, io);
    return { counts, changes: { inserted: all } };
  }
  const samples: unknown[] = [];
  let updated = 0;
  placement.onUpdate = (row) => {
    if (updated++ < SAMPLE_ROWS) samples.push(row());
  };
  if (existing.patch) await existing.patch(ownKeys ? rows : result.incoming, placement, file.path);
  else await rewrite(existing, old, result.table, job);
  if (!ownKeys) return result;
  const inserted = rowsFrom(rows, `(${placement.place(rows).sql}) where kirke_row is null`);
  return { counts: { ...counts, updated }, changes: { inserted, updated: samples } };
}

async function append(table: Table, existing: ExistingFile, job: Job): Promise<Outcome> {
  const { file, io } = job;
  // A sheet and a Parquet file stage the rows in any case, and only then are their types certain.
  const proven = existing.names && !existing.adapt ? await io.staging.stage(table) : table;
  const rows = named({ ...proven, document: false }, existing, job);
  await checkAmbiguous(io.staging, rows, [], existing, file.label);
  const added = (count: number): Outcome => ({
    counts: { rows: count, inserted: count },
    changes: { inserted: table },
  });
  const widens = rows.columns.some(({ name }) => existing.names?.includes(name) === false);
  if (existing.tail && !widens) return { ...added(await existing.tail(rows, file.path)), tail: true };
  if (existing.append) return added(await existing.append(rows, file.path));
  const staged = await io.staging.stage(existing.adapt?.(rows) ?? rows);
  if (existing.patch) await existing.patch(staged, appending(staged.count), file.path);
  else {
    const old = await io.staging.stage(await existing.table());
    await rewrite(existing, old, (await joined(io.staging, old, staged, true)).all, job);
  }
  return added(staged.count);
}

/** `onError` is for the new rows. A bad row of the file's own that was set aside would be gone from the file. */
function openExisting(path: string, { format, file, options, io }: Job): Promise<ExistingFile | undefined> {
  return format.open({ path, label: file.label }, options, { ...io, reject: undefined });
}

/** The rows that a replace would remove, where the file can be read. */
async function replacedRows(job: Job): Promise<StagedTable | undefined> {
  const { file, io } = job;
  try {
    const existing = file.existing && (await openExisting(file.existing, job));
    return existing ? await io.staging.stage(await existing.table()) : undefined;
  } catch (error) {
    if (error instanceof KirkeError && error.code !== "interrupted") return undefined;
    throw error;
  }
}

async function writeRows(given: Table, job: Job): Promise<Outcome> {
  const { format, file, options, io } = job;
  const { mode = "replace" } = options;
  const adds = mode !== "replace" && file.existing;
  const existing = adds ? await openExisting(adds, job) : undefined;
  // A merge stages its rows in any case, and which of them go as text depends on their proven types.
  const narrow = (table: Table): Table =>
    existing?.ownKeys && !io.dryRun ? keysAndRecords(table, [options.key!].flat()) : table;
  const proven = mode === "merge" ? await io.staging.stage(transformed(given, narrow)) : given;
  const table = (await existing?.asWritten?.(proven)) ?? proven;
  const merges = mode === "merge" && table.columns.length > 0;
  if (existing) {
    const outcome = await (merges ? merge : append)(table, existing, job);
    noticeTextCells(table, existing, file.label, io);
    return outcome;
  }
  if (merges) return merge(table, undefined, job);
  const rows = await format.write(mode === "replace" ? table : { ...table, document: false }, file, options, io);
  const old = io.dryRun && mode === "replace" ? await replacedRows(job) : undefined;
  const counts = {
    rows,
    ...((io.dryRun || mode !== "replace") && { inserted: rows }),
    ...(old && { deleted: old.count }),
  };
  return { counts, changes: { inserted: table, deleted: old } };
}

/** Writes a sheet for each table. Each goes into a copy of the workbook that the one before it made. */
async function writeSheets(tables: Record<string, Source>, { format, file, options, io }: Job): Promise<Outcome> {
  const names = Object.keys(tables);
  const refuse = (why: string, hint: string): never => {
    throw new KirkeError("usage", `cannot write the tables ${names.join(", ")} to ${file.label}: ${why}`, { hint });
  };
  if (formatFor(file.label, options).name !== "xlsx")
    refuse("it holds one table", "Write each to a file of its own, join them in a query, or write a workbook or JSON.");
  if (options.sheet !== undefined) refuse("each gives its name to a sheet", "Leave `sheet` out.");
  if (new Set(names.map((name) => name.toLowerCase())).size < names.length)
    refuse("the names of sheets ignore case", "Rename one.");
  const all: Outcome = { counts: { rows: 0 }, changes: {} };
  let { existing } = file;
  for (const sheet of names) {
    const path = sheet === names.at(-1) ? file.path : io.staging.tempPath();
    const job = { format, file: { ...file, path, existing }, options: { ...options, sheet }, io };
    const { counts, changes } = await writeSource(tables[sheet]!, job);
    for (const [kind, count] of Object.entries(counts) as [keyof Counts, number][])
      all.counts[kind] = (all.counts[kind] ?? 0) + count;
    if (sheet === names[0]) all.changes = changes;
    existing = path;
  }
  return all;
}

async function writeSource(source: Source, job: Job): Promise<Outcome> {
  const { staging, dryRun } = job.io;
  const table = await source.table();
  await staging.allowThreadsFor(table);
  return withProof(dryRun ? await staging.stage(table) : table, (proven) => writeRows(proven, job));
}

function isJsonText(text: string): boolean {
  try {
    return !["number", "boolean"].includes(typeof (JSON.parse(text) ?? 0));
  } catch {
    return false;
  }
}

/** An XML document or a zip archive is never what a file of these formats was meant to hold. */
const ROW_FORMATS = {
  xml: ["csv", "tsv", "parquet", "xlsx"],
  zip: ["csv", "tsv", "parquet", "json", "jsonl", "geojson", "yaml"],
};

/** Writes a whole value, if it is the file's content as it stands. A word written to a JSON file is not: it needs quotes. */
async function writeValue(
  value: string | Uint8Array,
  file: TargetFile,
  options: WriteRequest,
): Promise<Outcome | undefined> {
  const { label, existing } = file;
  const { format, mode, encoding } = options;
  const { name = "", binary } = findFormat({ format, label }) ?? {};
  const container = containerOf(value);
  if (container && ROW_FORMATS[container].includes(name)) throw notRows(label, value);
  if (typeof value === "string") {
    if (name.includes("json") && !isJsonText(name === "jsonl" ? value.split("\n", 1)[0]! : value)) return undefined;
    if (binary && name !== "bytes") return undefined;
  }
  if (mode === "merge" || (mode === "append" && existing && ["json", "geojson", "parquet", "xlsx"].includes(name)))
    throw new KirkeError("usage", `cannot ${mode} into ${label}: this is the content of a whole file, not rows`);
  await (typeof value === "string" ? writeTexts(file, [value], encoding) : writeChunks(file.path, [[value]]));
  return { counts: { rows: 1 }, changes: {}, tail: mode === "append" && !!existing };
}

async function previewOf(
  { changes }: Outcome,
  target: TargetFile,
  { mode = "replace", sheet, format }: WriteRequest,
  io: FormatContext,
): Promise<Preview> {
  const firstRows = async (table: Table): Promise<unknown[]> => {
    const shown = findFormat({ format, label: target.label })?.tabular
      ? { columns: table.columns.map(({ key, ...column }) => column) }
      : table;
    return (await Array.fromAsync(ownRows(rowsFrom(shown, `(${table.sql}) limit ${SAMPLE_ROWS}`), io))).flat();
  };
  const action = !target.existing ? "create" : { replace: "replace", append: "append to", merge: "merge into" }[mode];
  const samples: Preview["samples"] = {};
  for (const kind of ["inserted", "updated", "deleted"] as const) {
    const changed = changes[kind] ?? [];
    const rows = Array.isArray(changed) ? changed : await firstRows(changed);
    if (rows.length > 0) samples[kind] = rows;
  }
  return { statements: [`${action} ${sheet === undefined ? "" : `sheet "${sheet}" of `}${target.label}`], samples };
}

/**
 * Writes to `target.path` the complete content that the file is to have, on a dry run too. Whoever calls it puts that
 * in the target's place. `target.existing` is needed to append, to merge and to keep a workbook's other sheets.
 */
export async function writeFile(
  source: Source,
  target: TargetFile,
  options: WriteRequest,
  io: FormatContext,
): Promise<FileCounts> {
  const { label } = target;
  checkWriteOptions(label, options);
  const { mode = "replace" } = options;
  if (options.key !== undefined && mode !== "merge")
    io.notice(`"key" applies to ${label} only with mode "merge", and is left out`);
  const original = target.existing && statSync(target.existing).size > 0 ? target.existing : undefined;
  const wasPacked = original !== undefined && isGzip(original);
  const { value } = source;
  const isPacked = value instanceof Uint8Array && value[0] === 0x1f && value[1] === 0x8b;
  const packs = (wantsGzip({ format: options.format, label }) || (wasPacked && mode !== "replace")) && !isPacked;
  const needsContent = original && (mode !== "replace" || io.dryRun || !wasPacked);
  const existing = needsContent ? (await unpacked({ path: original, label }, io)).path : undefined;
  const file = { label, existing, path: packs ? io.staging.tempPath() : target.path };

  let outcome = value === undefined ? undefined : await writeValue(value, file, options);
  if (!outcome) {
    const job = { format: await formatFor(label, options).load(), file, options, io };
    outcome = await (source.tables ? writeSheets(source.tables, job) : writeSource(source, job));
  }

  if (outcome.tail) {
    const tail = io.staging.tempPath();
    await copyFile(file.path, tail);
    if (packs && !wasPacked) await writeChunks(target.path, [packed(original!, io)]);
    else await copyFile(original!, target.path, constants.COPYFILE_FICLONE);
    await writeChunks(target.path, [packs ? packed(tail, io) : chunksOf(tail, io)], "a");
  } else if (packs) await writeChunks(target.path, [packed(file.path, io)]);
  return io.dryRun ? { ...outcome.counts, preview: await previewOf(outcome, target, options, io) } : outcome.counts;
}
