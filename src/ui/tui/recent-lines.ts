/** The latest lines of a log that may grow without end. Positions count from the first line ever added. */
export class RecentLines {
  readonly #limit: number;
  #lines: string[] = [];
  /** The position of the oldest line that is still here. */
  start = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get length(): number {
    return this.start + this.#lines.length;
  }

  add(lines: readonly string[]): void {
    for (const line of lines) this.#lines.push(line);
    if (this.#lines.length < 2 * this.#limit) return;
    this.start += this.#lines.length - this.#limit;
    this.#lines = this.#lines.slice(-this.#limit);
  }

  slice(from: number, to: number): string[] {
    return this.#lines.slice(Math.max(0, from - this.start), Math.max(0, to - this.start));
  }
}
