import { existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { counted } from "../../common/wording.ts";
import { DurableLog } from "../../state/log.ts";
import type { ConnectorContext } from "../connector.ts";

/** Earlier releases wrote a fingerprint without quotes. */
const parseFingerprint = (line: string): string => JSON.parse(/^[\w-]{27}$/.test(line) ? `"${line}"` : line);

const refusalPath = (io: ConnectorContext): string => join(io.resumeFolder(), "refused");

/** As `Connector.committed`: false if the target turned every request away. Anything more is for a resume to sort out. */
export async function anythingSent(io: ConnectorContext): Promise<false | undefined> {
  return existsSync(refusalPath(io)) ? false : undefined;
}

/**
 * What a target that cannot roll back has acknowledged, so that a resumed write leaves it out. Requests are known by
 * content and not by position, so nothing is lost if the rows have changed in between.
 */
export class DeliveryLog {
  readonly #log: DurableLog<string>;
  readonly #io: ConnectorContext;
  readonly #earlier = new Map<string, number>();
  #skippedRows = 0;

  constructor(io: ConnectorContext) {
    this.#io = io;
    this.#log = new DurableLog(join(io.resumeFolder(), "acknowledged"));
    for (const request of this.#log.replay(parseFingerprint))
      this.#earlier.set(request, (this.#earlier.get(request) ?? 0) + 1);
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
    this.#log.append(request);
  }

  /** Runs the sending as a commit. If it fails, `touched` says whether the target may have taken anything. */
  async commit(send: () => Promise<unknown>, touched: () => boolean): Promise<void> {
    const io = this.#io;
    const isFirst = !existsSync(this.#log.path);
    rmSync(refusalPath(io), { force: true });
    if (isFirst) this.#log.replace([]);
    try {
      await io.beforeCommit();
      await send();
    } catch (error) {
      if (isFirst && !touched()) renameSync(this.#log.path, refusalPath(io));
      else this.#log.flush();
      throw error;
    }
    if (this.#skippedRows > 0) io.notice(`left out ${counted(this.#skippedRows, "row")} already delivered`);
    if (this.#earlier.size > 0) io.notice("the rows changed since the failed attempt: some may have gone twice");
  }
}
