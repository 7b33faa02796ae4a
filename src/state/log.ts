import { appendFileSync, existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";

/** A record starts its own line, so that one which follows a torn record is still whole. */
const lineOf = (record: unknown): string => `\n${JSON.stringify(record)}`;

/**
 * An append-only file of JSON records, for progress that a resume goes on from. A record survives a killed process once
 * it is appended, and a power cut once it is flushed. Records are objects or text, so a torn one never parses.
 */
export class DurableLog<T extends object | string> {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  /** The records, oldest first, less any that a crash cut short. `parse` throws on such a one. */
  replay(parse: (line: string) => T = JSON.parse): T[] {
    const lines = existsSync(this.path) ? readFileSync(this.path, "utf8").split("\n") : [];
    return lines.flatMap((line) => {
      try {
        return [parse(line)];
      } catch {
        return [];
      }
    });
  }

  append(record: T): void {
    appendFileSync(this.path, lineOf(record), { mode: 0o600 });
  }

  /** Waits until the file is on disk, and makes it if it is not there. */
  flush(): void {
    appendFileSync(this.path, "\n", { mode: 0o600, flush: true });
  }

  /** Leaves only these records. A crash leaves either them or all the earlier ones. */
  replace(records: readonly T[]): void {
    writeFileSync(`${this.path}.new`, records.map(lineOf).join(""), { mode: 0o600, flush: records.length > 0 });
    renameSync(`${this.path}.new`, this.path);
  }
}
