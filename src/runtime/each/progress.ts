import { crc32 } from "node:zlib";
import { KirkeError } from "../../common/error.ts";
import { thresholds } from "../../common/thresholds.ts";
import { isEffect } from "../../graph/task.ts";
import type { Column } from "../../staging/table.ts";
import type { EachProgress } from "../../state/checkpoints.ts";
import { sealState, unsealState } from "../secrets/sealed-state.ts";
import { declareSecret } from "../secrets/secrets.ts";
import { tokensInColumns } from "../secrets/tokens.ts";
import type { TaskContext } from "../task-context.ts";
import { itemText } from "../tasks/context.ts";
import type { Output } from "../tasks/output.ts";
import { type Call, CallsAhead } from "./ahead.ts";
import type { Batches } from "./input.ts";

/** How long a call that finished out of turn may go unsaved. */
const AHEAD_UNSAVED = 100;

/** What identifies an item. A key that is null counts as absent, as it does in a table. */
function identityOf(item: unknown): string {
  const present =
    typeof item === "object" && item?.constructor === Object
      ? Object.entries(item).filter(([, value]) => value !== null)
      : item;
  return itemText(present);
}

/** The checksum of the items so far, with one more. */
const checksumWith = (item: unknown, checksum: number): number => crc32(identityOf(item), checksum);

/** The input less the items that `progress` covers, or undefined if it no longer begins with those items. */
export async function remainder(batches: Batches, { items, checksum }: EachProgress): Promise<Batches | undefined> {
  const iterator = batches[Symbol.asyncIterator]();
  let [left, sum, rest] = [items, 0, [] as unknown[]];
  while (left > 0) {
    const next = await iterator.next();
    if (next.done) break;
    const { rows } = next.value;
    for (const row of rows.slice(0, left)) sum = checksumWith(row, sum);
    rest = rows.slice(left);
    left -= rows.length - rest.length;
  }
  if (left > 0 || sum !== checksum) {
    await iterator.return?.();
    return undefined;
  }
  return (async function* () {
    yield { rows: rest };
    yield* { [Symbol.asyncIterator]: () => iterator };
  })();
}

export function changedInput(items: number): KirkeError {
  return new KirkeError("usage", `cannot resume: ${items} items were done, but the input no longer begins with them`, {
    hint: "Run with --fresh to do every item again, or undo the change to the input.",
  });
}

/** Saves how far an `each` is, if it has effects or its calls are slow, so that a resume goes on from there. */
export class Tracker {
  /** While it is true, `start` and `finished` must be called for each item. */
  active: boolean;
  readonly #context: TaskContext;
  readonly #output: Output;
  readonly #like: readonly Column[];
  readonly #effect: boolean;
  readonly #progress: EachProgress;
  readonly #began = performance.now();
  /** A synchronous function may count or remember in a variable, so it starts again unless it says otherwise. */
  #resumable: boolean;
  #started: number;
  #calls = 0;
  #overhead = 0;
  #savedAt = performance.now();
  /** The output and the rejects as they stood when the last item finished. */
  #boundary: { rows: number; count: number; bytes: number };
  #saved: { progress: EachProgress; boundary: { rows: number; count: number; bytes: number } };
  /** How long the last note took. It grows with `ctx.state`. */
  #noteCost = 0;
  readonly #ahead: CallsAhead;
  readonly #taken: Call[] = [];
  #noting: NodeJS.Timeout | undefined;

  constructor(context: TaskContext, output: Output, like: readonly Column[], earlier?: EachProgress) {
    this.#context = context;
    this.#output = output;
    this.#like = like;
    this.#effect = isEffect(context.node.task);
    this.active = context.checkpoint.lasts;
    this.#resumable = this.#effect || context.options.parallel === true;
    this.#progress = { items: 0, checksum: 0, ...earlier, segments: [...(earlier?.segments ?? [])] };
    this.#started = this.#progress.checksum;
    this.#boundary = { rows: output.count, count: context.rejects.count, bytes: context.rejects.bytes };
    this.#saved = { progress: { ...this.#progress }, boundary: this.#boundary };
    this.#ahead = new CallsAhead(earlier?.ahead);
    if (earlier?.state) context.state = unsealState(earlier.state, (message) => context.notice(message));
  }

  /** Whether a resume would have calls to leave out, even with no item finished. */
  get isAhead(): boolean {
    return this.#ahead.list().length > 0;
  }

  /** For calls that may finish out of turn. Undefined unless making one twice would matter. */
  begin(items: readonly unknown[]): Call | undefined {
    return this.active && this.#effect ? this.#ahead.begin(items.map(identityOf).join("\n")) : undefined;
  }

  succeeded(call: Call, gave: unknown[]): void {
    call.gave = gave;
    const note = (): void => {
      try {
        this.#note();
      } catch {
        // The next `save` meets the same failure, and reports it.
      }
    };
    this.#noting ??= setTimeout(note, AHEAD_UNSAVED + this.#noteCost * 10).unref();
  }

  /** Saves nothing more. */
  end(): void {
    this.active = false;
    clearTimeout(this.#noting);
  }

  #note(): void {
    clearTimeout(this.#noting);
    this.#noting = undefined;
    if (!this.active) return;
    const { checkpoint, state } = this.#context;
    const [{ progress, boundary }, began] = [this.#saved, performance.now()];
    checkpoint.noteProgress({ ...progress, ahead: this.#ahead.list(), state: state && sealState(state) }, boundary);
    this.#noteCost = state ? performance.now() - began : 0;
  }

  /** Call it before the function can change the items. Gives the mark to pass to `finished`. */
  start(items: readonly unknown[]): number {
    const before = performance.now();
    for (const item of items) this.#started = checksumWith(item, this.#started);
    this.#overhead += performance.now() - before;
    return this.#started;
  }

  /** Call it with what the function returned, before that is awaited. */
  called(value: unknown): void {
    this.#resumable ||= typeof Object(value).then === "function" || Symbol.asyncIterator in Object(value);
  }

  /** The output of these items has been added. Gives a promise if progress is being saved. */
  finished(count: number, mark: number, returns: boolean | undefined, call?: Call): Promise<void> | undefined {
    if (call) this.#taken.push(call);
    const { rejects } = this.#context;
    Object.assign(this.#progress, { items: this.#progress.items + count, checksum: mark, returns });
    this.#boundary = { rows: this.#output.count, count: rejects.count, bytes: rejects.bytes };
    const now = performance.now();
    const [calls, earlier] = [this.#calls + count, this.#calls];
    this.#calls = calls;
    const isQuick =
      calls >> 6 !== earlier >> 6 && (now - this.#began - this.#overhead) / calls < thresholds.trackedItemMs;
    if (!this.#resumable || (isQuick && !this.#effect)) this.active = false;
    // Saving only a count is quick. Rows take a file each time, so the longer the task runs the rarer that is.
    const wait =
      this.#output.count === this.#saved.boundary.rows
        ? 1
        : (this.#effect ? 100 : 500) * (1 + this.#progress.segments.length / 10);
    return now - this.#savedAt > wait + this.#noteCost * 10 ? this.save() : undefined;
  }

  async save(): Promise<void> {
    if (!this.active || (this.#progress.items === 0 && !this.isAhead)) return;
    const { checkpoint } = this.#context;
    const [progress, boundary, taken] = [{ ...this.#progress }, this.#boundary, this.#taken.splice(0)];
    const segment =
      boundary.rows > this.#saved.boundary.rows ? await this.#output.cut(this.#like, boundary.rows) : undefined;
    if (segment && !this.#effect) declareSecret(await tokensInColumns(this.#context.staging, segment, this.#like));
    if (segment) progress.segments.push(await checkpoint.keep(segment));
    this.#saved = { progress, boundary };
    this.#ahead.forget(taken);
    this.#note();
    this.#savedAt = performance.now();
  }
}
