import { counted } from "../common/wording.ts";
import { findFormat } from "./catalog.ts";
import { unreadable } from "./refuse.ts";

/** What Spark, Hadoop, Hive, Excel and macOS leave among data: unfinished work, markers, checksums and lock files. */
const LEFTOVER =
  /^(_temporary|_tmp\..*|_spark_metadata|_SUCCESS|_(common_)?metadata|_(started|committed)_.*|__MACOSX|~\$.*|\..*\.crc|.*_\$folder\$|.*\._COPYING_)$/s;

/** Folders that say which of the files beside them are current. */
const tableLogs = new Map([
  ["_delta_log", "Delta Lake"],
  [".hoodie", "Hudi"],
]);

export interface Listing {
  /** What messages call the folder, prefix or glob. */
  label: string;
  /** The glob, from the folder that it starts in. Undefined for a whole folder or prefix. */
  pattern?: string;
  notice?(message: string): void;
}

/**
 * Those of a listing's files that hold data. `below` is a file's path, with `/`, from the folder where the listing starts.
 * A whole folder also leaves out names that start with `_` or `.`, as Spark does. A name that the glob spells out stays.
 */
export function dataFiles<T extends { below: string }>(found: readonly T[], { label, pattern, notice }: Listing): T[] {
  const spelled = pattern?.split("/") ?? [];
  const isLeftOut = (name: string): boolean =>
    !spelled.includes(name) && (LEFTOVER.test(name) || (pattern === undefined && /^[._][^=]*$/s.test(name)));
  const kept: T[] = [];
  const unread: string[] = [];
  for (const file of found) {
    const names = file.below.split("/");
    const log = pattern === undefined ? names.find((name) => tableLogs.has(name)) : undefined;
    if (log) {
      const why = `it is a ${tableLogs.get(log)} table, whose files include replaced and deleted rows`;
      throw unreadable(label, why, "Export the table to plain Parquet. A glob reads the files as they are.");
    }
    if (!names.some(isLeftOut)) kept.push(file);
    else if (findFormat({ label: file.below }) && !/^(~\$|\._)/.test(names.at(-1)!)) unread.push(file.below);
  }
  if (unread.length > 0)
    notice?.(
      `${label}: left out ${counted(unread.length, "temporary or hidden file")}, such as ${unread[0]}. A file that is named outright is read.`,
    );
  return kept;
}
