import type { Row, Rows } from "../graph/context.ts";
import { allRows, readRows } from "../staging/read-rows.ts";
import type { Staging } from "../staging/staging.ts";
import type { StagedTable } from "../staging/table.ts";

/** A staged table, as user code sees it. */
export class TableRows<R = Row> implements Rows<R> {
  readonly count: number;
  readonly columns: Rows["columns"];
  readonly document: boolean;
  readonly #staging: Staging;
  readonly #table: StagedTable;

  constructor(staging: Staging, table: StagedTable) {
    this.#staging = staging;
    this.#table = table;
    this.count = table.count;
    this.columns = table.columns.map(({ name, type }) => ({ name, type }));
    this.document = table.document === true;
  }

  static tableOf(rows: TableRows<unknown>): StagedTable {
    return rows.#table;
  }

  all(): Promise<R[]> {
    return allRows<R>(this.#staging, this.#table);
  }

  /** Written by hand, since an async generator would cost three promises a row. */
  [Symbol.asyncIterator](): AsyncIterator<R> {
    const batches = readRows<R>(this.#staging, this.#table);
    let rows: R[] = [];
    let at = 0;
    const next = (): Promise<IteratorResult<R>> => {
      if (at < rows.length) return Promise.resolve({ done: false, value: rows[at++]! });
      return batches.next().then((batch) => {
        if (batch.done) return batch;
        [rows, at] = [batch.value.rows, 0];
        return next();
      });
    };
    return { next, return: async () => ({ ...(await batches.return(undefined)), done: true, value: undefined }) };
  }

  get [Symbol.toStringTag](): string {
    return "Rows";
  }

  [Symbol.iterator](): never {
    throw new TypeError("rows arrive in batches: use `for await (const row of rows)` or `await rows.all()`");
  }
}
