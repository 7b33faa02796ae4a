import type { Block } from "../../../schema/model.ts";

const HIGH_WATER = 2 ** 22;

/** Turns a socket's pushed rows into blocks that are pulled, and holds the socket back while too many wait. */
export class BlockQueue {
  /** The reader has gone, so the rest need only be let through. */
  discarding = false;
  readonly #flow: { pause(): unknown; resume(): unknown };
  readonly #blocks: Block[] = [];
  #waiting = 0;
  #end: { error?: unknown } | undefined;
  #wake: (() => void) | undefined;

  constructor(flow: { pause(): unknown; resume(): unknown }) {
    this.#flow = flow;
  }

  push(block: Block): void {
    if (this.discarding) return;
    this.#blocks.push(block);
    this.#waiting += block.bytes.length;
    if (this.#waiting > HIGH_WATER) this.#flow.pause();
    this.#wake?.();
  }

  end(error?: unknown): void {
    this.#end ??= { error };
    this.#flow.resume();
    this.#wake?.();
  }

  #change(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  /** A reader that stops early leaves the rest to be discarded, and the connection's next statement waits for that. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Block> {
    try {
      for (;;) {
        if (this.#end?.error) throw this.#end.error;
        const block = this.#blocks.shift();
        if (!block && this.#end) return;
        if (block) this.#waiting -= block.bytes.length;
        if (this.#waiting <= HIGH_WATER / 2) this.#flow.resume();
        if (block) yield block;
        else if (this.#blocks.length === 0 && !this.#end) await this.#change();
      }
    } finally {
      this.discarding = true;
      this.#flow.resume();
    }
  }
}
