import type { Semaphore } from "../../common/limit.ts";

/** One task's hold on its slots. It lets go while the task waits for another, so that waiting never starves that one. */
export class TaskSlots {
  readonly #pools: readonly Semaphore[];
  #held = false;
  #ended = false;

  constructor(pools: readonly Semaphore[]) {
    this.#pools = pools;
  }

  async begin(): Promise<void> {
    for (const pool of this.#pools) await pool.take();
    this.#held = true;
    if (this.#ended) this.#release();
  }

  #release(): void {
    if (this.#held) for (const pool of this.#pools) pool.give();
    this.#held = false;
  }

  async waiting<T>(other: Promise<T>): Promise<T> {
    if (!this.#held) return other;
    this.#release();
    try {
      return await other;
    } finally {
      await this.begin();
    }
  }

  end(): void {
    this.#ended = true;
    this.#release();
  }
}
