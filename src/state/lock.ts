import { mkdirSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { makeStateFolder, pipelineFolder } from "./folder.ts";

const SQLITE_BUSY = 5;

/**
 * Takes a pipeline's staging for this run, and gives the function that lets it go. Undefined if another run holds it.
 * The lock is the operating system's, on an empty SQLite file, so it ends with the process however that ends.
 */
export function lockPipeline(pipeline: string): (() => void) | undefined {
  makeStateFolder();
  const folder = pipelineFolder(pipeline);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const lock = new DatabaseSync(`${folder}.lock`);
  try {
    lock.exec("pragma journal_mode = off; begin exclusive");
    return () => lock.close();
  } catch (error) {
    lock.close();
    if ((error as { errcode?: number }).errcode === SQLITE_BUSY) return undefined;
    throw error;
  }
}
