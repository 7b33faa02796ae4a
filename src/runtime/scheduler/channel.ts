const MOST_WAITING_ROWS = 4096;

/** Carries batches from a task that is still running to one `each`. A full channel holds the producer back. */
export class Channel {
  /** The keys that the consumer reads, if they are known. */
  readonly keys: readonly string[] | undefined;
  readonly #batches: unknown[][] = [];
  readonly #opened = Promise.withResolvers<boolean>();
  #limit = MOST_WAITING_ROWS;
  #waitingRows = 0;
  #closed = false;
  #change = Promise.withResolvers<void>();

  constructor(keys: readonly string[] | undefined) {
    this.keys = keys;
  }

  /** True at the first batch. False if it is closed without any, and the producer's result is to be used instead. */
  get opened(): Promise<boolean> {
    return this.#opened.promise;
  }

  get closed(): boolean {
    return this.#closed;
  }

  #changed(): void {
    this.#change.resolve();
    this.#change = Promise.withResolvers();
  }

  /** Gives a promise if the producer must wait before the next batch. */
  push(rows: unknown[]): Promise<void> | undefined {
    if (this.#closed) return undefined;
    this.#batches.push(rows);
    this.#waitingRows += rows.length;
    this.#opened.resolve(true);
    this.#changed();
    return this.#waitingRows > this.#limit ? this.#room() : undefined;
  }

  async #room(): Promise<void> {
    while (this.#waitingRows > this.#limit && !this.#closed) await this.#change.promise;
  }

  /** Stops holding the producer back. */
  unbound(): void {
    this.#limit = Number.POSITIVE_INFINITY;
    this.#changed();
  }

  /** No more batches will be sent, or wanted. Those that wait can still be taken. */
  close(): void {
    this.#closed = true;
    this.#opened.resolve(false);
    this.#changed();
  }

  /** The batches in order. `waiting` wraps each wait for the producer. */
  async *batches(waiting: (wait: Promise<void>) => Promise<void>): AsyncGenerator<unknown[]> {
    for (;;) {
      const rows = this.#batches.shift();
      if (rows) {
        this.#waitingRows -= rows.length;
        this.#changed();
        yield rows;
      } else if (this.#closed) return;
      else await waiting(this.#change.promise);
    }
  }
}
