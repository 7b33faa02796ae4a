import { appendFileSync, existsSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { KirkeError } from "../../common/error.ts";
import { quotePath } from "../../common/quote.ts";
import type { Reject } from "../../staging/table.ts";
import type { EventBody } from "../events.ts";
import { mask } from "../secrets/secrets.ts";

const SHOWN = 20;
const LONGEST_ITEM = 2_000_000;

/** The `rejects` table over the files that tasks left. */
export function rejectsQuery(files: readonly string[]): string {
  const entries = ["task", "reason", "item", "file", "line", "column"].map((name) => [
    name,
    name === "line" ? "BIGINT" : "VARCHAR",
  ]);
  if (files.length === 0)
    return `select ${entries.map(([name, type]) => `null::${type} as "${name}"`).join(", ")} where false`;
  return `select * from read_json([${files.map(quotePath).join(", ")}], format = 'newline_delimited',
    columns = {${entries.map(([name, type]) => `"${name}": '${type}'`).join(", ")}})`;
}

/** One task's rejects, as JSON Lines on disk. */
export class Rejects {
  count = 0;
  bytes = 0;
  first: Reject | undefined;
  /** Some of the input was left out as already sent, so the rest is not all of it. */
  partial = false;
  /** What the run being resumed had, if this one has written over it. */
  #replaced: Buffer | undefined;
  readonly #task: string;
  readonly #limit: number | undefined;
  readonly #path: () => string;
  readonly #emit: (event: EventBody) => void;

  constructor(task: string, limit: number | undefined, path: () => string, emit: (event: EventBody) => void) {
    this.#task = task;
    this.#limit = limit;
    this.#path = path;
    this.#emit = emit;
  }

  /** Goes on from the rejects that an earlier run had when it last saved its progress. */
  resume(earlier: { count: number; bytes: number } | undefined): void {
    if (!earlier || (this.count > 0 && !this.#replaced)) return;
    if (this.#replaced) writeFileSync(this.#path(), this.#replaced);
    this.#replaced = undefined;
    truncateSync(this.#path(), earlier.bytes);
    this.count = earlier.count;
    this.bytes = earlier.bytes;
  }

  /** Throws once there are more than the task allows. */
  add(rejects: readonly Reject[]): void {
    if (rejects.length === 0) return;
    const task = this.#task;
    const lines = rejects
      .map(
        (reject) =>
          `${JSON.stringify({ task, ...reject, reason: mask(reject.reason).toWellFormed(), item: mask(reject.item).slice(0, LONGEST_ITEM).toWellFormed(), file: reject.file && mask(reject.file) })}\n`,
      )
      .join("");
    if (this.count === 0 && existsSync(this.#path())) this.#replaced = readFileSync(this.#path());
    appendFileSync(this.#path(), lines, { mode: 0o600, flag: this.count === 0 ? "w" : "a" });
    for (const reject of rejects.slice(0, Math.max(0, SHOWN - this.count)))
      this.#emit({ type: "reject", task, ...reject, item: mask(reject.item).slice(0, 1000) });
    this.first ??= rejects[0];
    this.count += rejects.length;
    this.bytes += Buffer.byteLength(lines);
    if (this.count > (this.#limit ?? Number.POSITIVE_INFINITY))
      this.#fail(`more than ${this.#limit} rows were rejected`, rejects.at(-1)!);
  }

  /** The rejects, less the first `from` of them. */
  list(from = 0): Reject[] {
    const all = this.count > from ? readFileSync(this.#path(), "utf8").split("\n", this.count) : [];
    return all.slice(from).map((text) => {
      const { task: _task, ...reject } = JSON.parse(text);
      return reject;
    });
  }

  /** The positions of the task's own items among those rejects. One that names a file is from a `ctx.read`. */
  lines(from = 0): number[] {
    return this.list(from).flatMap(({ file, line }) => (file === undefined ? (line ?? []) : []));
  }

  /** Fails a task whose every item was rejected, unless `maxRejects` says how many may be. */
  refuseAll(total: number, rejected: number): void {
    if (total === 0 || this.partial || rejected < total || this.#limit !== undefined || !this.first) return;
    const what = total === 1 ? "the only row was rejected" : `all ${total} rows were rejected`;
    this.#fail(what, this.first, "Set maxRejects to allow that.");
  }

  #fail(what: string, { reason, line, column }: Reject, hint?: string): never {
    throw new KirkeError("data", `${what}: ${reason}`, { row: line, column, hint });
  }
}
