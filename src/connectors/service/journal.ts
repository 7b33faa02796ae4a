import { createHash } from "node:crypto";
import { appendFileSync, existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { counted } from "../../common/wording.ts";
import type { ConnectorContext } from "../connector.ts";

/** Identifies a request by what it carries. */
export function fingerprint(...parts: (string | Uint8Array)[]): string {
  const hash = createHash("sha1");
  for (const part of parts) hash.update(part);
  return hash.digest("base64url");
}

const refusalPath = (io: ConnectorContext): string => join(io.resumeFolder(), "refused");

/** As `Connector.committed`: false if the target turned every request away. Anything more is for a resume to sort out. */
export async function anythingSent(io: ConnectorContext): Promise<false | undefined> {
  return existsSync(refusalPath(io)) ? false : undefined;
}

/**
 * What a target that cannot roll back has acknowledged, so that a resumed write leaves it out. Requests are known by
 * content and not by position, so nothing is lost if the rows have changed in between.
 */
export class Journal {
  readonly #path: string;
  readonly #io: ConnectorContext;
  readonly #earlier = new Map<string, number>();
  #skippedRows = 0;

  constructor(io: ConnectorContext) {
    this.#io = io;
    this.#path = join(io.resumeFolder(), "acknowledged");
    const lines = existsSync(this.#path) ? readFileSync(this.#path, "latin1").split("\n") : [];
    for (const line of lines) if (line) this.#earlier.set(line, (this.#earlier.get(line) ?? 0) + 1);
  }

  /** Whether an earlier attempt delivered this request. Each delivery answers for one request only. */
  alreadySent(request: string, rows: number): boolean {
    const times = this.#earlier.get(request);
    if (!times) return false;
    if (times > 1) this.#earlier.set(request, times - 1);
    else this.#earlier.delete(request);
    this.#skippedRows += rows;
    return true;
  }

  acknowledged(request: string): void {
    appendFileSync(this.#path, `\n${request}`);
  }

  /** Runs the sending as a commit. If it fails, `touched` says whether the target may have taken anything. */
  async commit(send: () => Promise<unknown>, touched: () => boolean): Promise<void> {
    const io = this.#io;
    const isFirst = !existsSync(this.#path);
    rmSync(refusalPath(io), { force: true });
    appendFileSync(this.#path, "");
    try {
      await io.beforeCommit();
      await send();
    } catch (error) {
      if (isFirst && !touched()) renameSync(this.#path, refusalPath(io));
      throw error;
    }
    if (this.#skippedRows > 0) io.notice(`left out ${counted(this.#skippedRows, "row")} already delivered`);
    if (this.#earlier.size > 0) io.notice("the rows changed since the failed attempt: some may have gone twice");
  }
}
