import { createHash } from "node:crypto";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Io } from "../connector.ts";

/** Identifies a request by what it carries. */
export function fingerprint(...parts: (string | Uint8Array)[]): string {
  const hash = createHash("sha1");
  for (const part of parts) hash.update(part);
  return hash.digest("base64url");
}

/**
 * What a target that cannot roll back has acknowledged, so that a resumed write leaves it out. Requests are known by
 * content and not by position, so nothing is lost if the rows have changed in between.
 */
export class Journal {
  readonly #path: string;
  readonly #io: Io;
  readonly #earlier = new Map<string, number>();
  #skippedRows = 0;

  constructor(io: Io) {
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

  /** Tells the user what the earlier attempt meant for this one. */
  finish(): void {
    if (this.#skippedRows > 0) this.#io.notice(`${this.#skippedRows} rows were already delivered and not sent again`);
    if (this.#earlier.size > 0) this.#io.notice("the rows changed since the failed attempt: some may have gone twice");
  }
}
