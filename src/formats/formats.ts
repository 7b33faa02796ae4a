import type { ReadOptions } from "../graph/io-options.ts";
import type { Table } from "../staging/table.ts";
import { emptyTable } from "../staging/table-writer.ts";
import { unionByName } from "../staging/union.ts";
import { type FormatEntry, formatFor } from "./catalog.ts";
import { type FormatContext, isOneValue, type LocalFile, runsOf, type Source } from "./contract.ts";
import { unpacked } from "./gzip.ts";
import { readPartitioned } from "./partitions.ts";

export { type FormatEntry, findFormat, formatFor, formats } from "./catalog.ts";
export type { LocalFile, TargetFile } from "./contract.ts";
export { dataFiles } from "./listing.ts";
export { checkWriteOptions, type FileCounts, writeFile } from "./write-file.ts";

/** A glob can make the same decision a thousand times, and a proven read makes it twice. */
function withFewNotices(io: FormatContext): FormatContext {
  const told = new Set<string>();
  const notice = (message: string): void => {
    if (told.has(message) || told.size > 20) return;
    io.notice(told.add(message).size > 20 ? "Further notices about these files are left out." : message);
  };
  return { ...io, notice };
}

/** The rows of local files, joined by column name. The files must stay in place until the rows have been used. */
export async function readFiles(
  files: readonly LocalFile[],
  options: ReadOptions,
  given: FormatContext,
): Promise<Source> {
  const io = withFewNotices(given);
  const entryOf = ({ label }: LocalFile): FormatEntry => formatFor(label, options);
  const plain: LocalFile[] = [];
  for (const file of files) plain.push(entryOf(file).name === "bytes" ? file : await unpacked(file, io));
  const runs = runsOf(plain, entryOf);
  const table = async (): Promise<Table> => {
    const tables: Table[] = [];
    for (const run of runs) tables.push(await readPartitioned(run, await entryOf(run[0]!).load(), options, io));
    return tables.length > 1 ? unionByName(io.staging, tables) : (tables[0] ?? emptyTable());
  };
  const format = isOneValue(files) ? await entryOf(files[0]!).load() : undefined;
  return {
    table,
    formats: [...new Set(runs.map(([file]) => entryOf(file!).name))],
    value: await format?.value?.(plain[0]!, options, io),
  };
}
