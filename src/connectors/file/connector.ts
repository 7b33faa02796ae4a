import { hash } from "node:crypto";
import { accessSync, constants, type Stats } from "node:fs";
import { KirkeError } from "../../common/error.ts";
import { Mutex } from "../../common/limit.ts";
import { findFormat, formatFor } from "../../formats/catalog.ts";
import type { Source, WriteRequest } from "../../formats/contract.ts";
import { checkWriteOptions, type FileCounts, type LocalFile, readFiles, writeFile } from "../../formats/formats.ts";
import type { Connector, ConnectorContext } from "../connector.ts";
import type { Location } from "../location.ts";
import { buildsOnExisting } from "../service/outgoing.ts";
import { type FileToken, stampOf, wasRenamed } from "./commit-token.ts";
import { fileError, filesAt, matchesOf } from "./paths.ts";
import { checkWritable, replaceFile } from "./replace.ts";
import { isStandardInput, isStandardOutput, sendTo, spooled } from "./streams.ts";
import { followLinks, statOf } from "./system.ts";

/** The writes to one path run one after another, so that each sees what the last one made. */
const writes = new Mutex();

const isDevice = (stats?: Stats): boolean => stats !== undefined && !stats.isFile() && !stats.isDirectory();

const isStream = (path: string): boolean => isStandardInput(path) || isStandardOutput(path) || isDevice(statOf(path));

function inputsOf(location: Location, io?: ConnectorContext): LocalFile[] {
  if (isStandardInput(location.address)) return [{ path: "-", label: "standard input" }];
  const files = filesAt(location, io);
  for (const { path } of files) accessSync(path, constants.R_OK);
  return files;
}

function checkTarget({ address, label }: Location, options: WriteRequest): void {
  checkWriteOptions(label, options);
  if (isStandardOutput(address)) return;
  if (label.includes("*")) throw new KirkeError("usage", `cannot write ${label}: a glob can only be read`);
  checkWritable(statOf(address) ? address : followLinks(address), label);
}

type Write = (source: Source, location: Location, options: WriteRequest, io: ConnectorContext) => Promise<FileCounts>;

/** A pipe cannot take back what it was sent, so nothing is sent until all the rows are known to be good. */
const writeStream: Write = async (source, { address, label }, options, io) => {
  const path = io.staging.tempPath();
  const format =
    options.format ??
    (findFormat({ label }) || source.value !== undefined ? undefined : options.delimiter ? "csv" : "jsonl");
  const counts = await writeFile(source, { path, label }, { ...options, format }, io);
  if (io.dryRun) return counts;
  const delivered = await writes.run(() => sendTo(address, path, io), address);
  if (!delivered && options.incremental) throw new KirkeError("io", `cannot write ${label}: the pipe was closed`);
  return counts;
};

const writeRegular: Write = (source, { address, label }, options, io) => {
  const path = followLinks(address);
  const write = (temporary: string): Promise<FileCounts> =>
    writeFile(source, { path: temporary, label, existing: statOf(path) && path }, options, io);
  if (io.dryRun) return write(io.staging.tempPath());
  const builds = buildsOnExisting(label, options);
  return writes.run(() => replaceFile({ path, label, builds }, write, io), path);
};

async function explained<T>(action: "read" | "write", { label }: Location, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw fileError(error, action, label);
  }
}

export const fileConnector: Connector<FileToken> = {
  read: (location, options, io) =>
    explained("read", location, async () => {
      const files = inputsOf(location, io);
      const [first] = files as [LocalFile];
      formatFor(first.label, options);
      return readFiles(isStream(first.path) ? [await spooled(first, io)] : files, options, io);
    }),

  write: (source, location, options, io) =>
    explained("write", location, async () => {
      checkTarget(location, options);
      const counts = await (isStream(location.address) ? writeStream : writeRegular)(source, location, options, io);
      const name = location.address === "-" ? "standard output" : location.label;
      const target = options.sheet === undefined ? name : `${name}, sheet "${options.sheet}"`;
      return { written: [{ target, ...counts }] };
    }),

  committed: async (_location, token) => wasRenamed(token),

  nonIdempotent: ({ address }, { mode }) => mode === "append" && !isStream(address),

  check: (location, use, options) =>
    explained(use, location, async () => {
      if (use === "write") return checkTarget(location, options);
      for (const { label } of inputsOf(location)) formatFor(label, options);
    }),

  async version(location) {
    if (isStream(location.address)) return undefined;
    const paths = matchesOf(location)?.map(({ path }) => path) ?? [location.address];
    return hash("sha256", JSON.stringify(paths.map((path) => [path, stampOf(path)])));
  },
};
