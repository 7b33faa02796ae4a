import { closeSync, openSync, readSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { quoteName, quoteText } from "../../../common/quote.ts";
import { Staging } from "../../../staging/staging.ts";
import type { Table } from "../../../staging/table.ts";
import type { ConnectorContext } from "../../connector.ts";
import type { Print } from "../read/printed.ts";
import type { Blocks } from "../schema/model.ts";

const BLOCK_BYTES = 2 ** 19;

/** A file's bytes, in blocks that need not end with a row. While `growing` says so, its end is waited at. */
export async function* fileBlocks(path: string, growing = (): boolean => false): Blocks {
  const file = openSync(path, "r");
  try {
    for (let bytes = Buffer.allocUnsafe(BLOCK_BYTES), position = 0; ; ) {
      const more = growing();
      let length = readSync(file, bytes, 0, BLOCK_BYTES, position);
      if (length === 0 && !more) return;
      // DuckDB may write a later part first, and until the gap is filled it reads as zeros.
      const gap = more ? bytes.subarray(0, length).indexOf(0) : -1;
      if (gap >= 0) length = gap;
      position += length;
      if (length === 0) await sleep(1);
      else {
        // The count is only for progress, so it is judged from the start of the block.
        const start = bytes.toString("latin1", 0, Math.min(length, 2 ** 14));
        yield {
          bytes: bytes.subarray(0, length),
          rows: Math.floor(((start.split("\n").length - 1) * length) / start.length),
        };
        bytes = Buffer.allocUnsafe(BLOCK_BYTES);
      }
    }
  } finally {
    closeSync(file);
  }
}

/** Runs a DuckDB statement beside `use`. Whichever fails first stops the other, and both have ended on return. */
export async function alongside<T>(
  io: ConnectorContext,
  sql: string,
  use: (statement: Promise<number>) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  const statement = new Staging(io.staging.database, { signal: AbortSignal.any([io.signal, stop.signal]) }).run(sql);
  const ended = statement.catch(() => {});
  try {
    return await use(statement);
  } finally {
    stop.abort();
    await ended;
  }
}

/** Hands `send` a table as the CSV that `spool.ts` describes, while DuckDB is still writing it, and the count to come. */
export async function dump<T>(
  io: ConnectorContext,
  table: Table,
  print: Print,
  send: (blocks: Blocks, rows: Promise<number>) => Promise<T>,
): Promise<T> {
  await io.staging.allowThreadsFor(table);
  const path = io.staging.tempPath(".csv");
  closeSync(openSync(path, "w", 0o600));
  const list = table.columns.map(({ name, type }) => print(quoteName(name), type));
  // A server may take a line with a lone \. for the end of its input, or tell a lone NULL by its quotes alone.
  const quotes = list.length === 1 ? ", force_quote *" : "";
  const sql = `copy (select ${list.join(", ")} from (${table.sql})) to ${quoteText(path)}
    (format csv, header false, nullstr 'NULL', new_line '\\n', use_tmp_file false${quotes})`;
  async function* blocks(statement: Promise<number>): Blocks {
    let [running, failed] = [true, false];
    statement.catch(() => (failed = true)).then(() => (running = false));
    for await (const block of fileBlocks(path, () => running)) {
      if (failed) break;
      yield block;
    }
    await statement;
  }
  try {
    return await alongside(io, sql, (statement) => send(blocks(statement), statement));
  } finally {
    rmSync(path, { force: true });
  }
}
