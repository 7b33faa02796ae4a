import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { chunksOf } from "../../formats/bytes.ts";
import type { LocalFile } from "../../formats/formats.ts";
import { Staging } from "../../staging/staging.ts";
import type { ConnectorContext } from "../connector.ts";

export const isStandardInput = (path: string): boolean => ["-", "/dev/stdin", "/dev/fd/0"].includes(path);
export const isStandardOutput = (path: string): boolean => ["-", "/dev/stdout", "/dev/fd/1"].includes(path);

const spools = new WeakMap<object, Map<string, Promise<string>>>();

/** A pipe's content in a file, since rows may have to be read twice. Every read of it in one run gets the same. */
export async function spooled(file: LocalFile, { staging, signal }: ConnectorContext): Promise<LocalFile> {
  const { database } = staging;
  const known = spools.get(database) ?? spools.set(database, new Map()).get(database)!;
  const name = isStandardInput(file.path) ? "-" : file.path;
  const spool = async (): Promise<string> => {
    // The task's own handle would remove the file when the task's rows are let go.
    const path = new Staging(database).tempPath();
    await pipeline(name === "-" ? process.stdin : createReadStream(name), createWriteStream(path), { signal });
    return path;
  };
  if (!known.has(name)) known.set(name, spool());
  return { ...file, path: await known.get(name)! };
}

/** Sends a finished file down a pipe or to a device. False if its reader left before the end, as `head` does. */
export async function sendTo(address: string, path: string, io: ConnectorContext): Promise<boolean> {
  const standard = isStandardOutput(address) ? process.stdout : address === "/dev/stderr" ? process.stderr : undefined;
  const ignore = (): void => {};
  standard?.on("error", ignore);
  try {
    if (!standard) await pipeline(chunksOf(path, io), createWriteStream(address), { signal: io.signal });
    else {
      for await (const chunk of chunksOf(path, io))
        await new Promise<void>((resolve, reject) =>
          standard.write(chunk, (error) => (error ? reject(error) : resolve())),
        );
    }
    standard?.off("error", ignore);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EPIPE") return false;
    throw error;
  }
}
