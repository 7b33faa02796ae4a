import { finished } from "node:stream/promises";
import { setImmediate as turn } from "node:timers/promises";
import type pg from "pg";
import copyStreams from "pg-copy-streams";
import type { Block, Blocks } from "../../schema/model.ts";
import { postgresError } from "./connect/connect.ts";

/** COPY's options for the CSV that `spool.ts` describes. */
export const CSV = "format csv, null 'NULL'";

const [LINE_FEED, QUOTE] = [10, 34];
const BINARY_HEADER = 19;

/** Takes the chunks of one COPY's output in turn, which end anywhere, and gives the next block if there is one. */
type Framer = (chunk: Buffer) => Block | undefined;

function csvFramer(): Framer {
  let pending: Buffer[] = [];
  let inQuotes = false;
  return (chunk) => {
    let [rows, end, quoted] = [0, 0, inQuotes];
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at]!;
      if (byte > QUOTE) continue;
      if (byte === QUOTE) quoted = !quoted;
      else if (byte === LINE_FEED && !quoted) {
        rows++;
        end = at + 1;
      }
    }
    inQuotes = quoted;
    if (rows === 0) return void pending.push(chunk);
    const bytes = Buffer.concat([...pending, chunk.subarray(0, end)]);
    pending = [chunk.subarray(end)];
    return { bytes, rows };
  };
}

/** Only a server reads these blocks, so they are counted and not cut. A row is a count of fields, each with its length. */
function binaryFramer(): Framer {
  let [skip, fields] = [BINARY_HEADER, 0];
  let rest: Buffer = Buffer.alloc(0);
  return (chunk) => {
    const bytes = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    let [at, rows] = [skip, 0];
    while (at + (fields > 0 ? 4 : 2) <= bytes.length) {
      if (fields > 0) {
        at += 4 + Math.max(0, bytes.readInt32BE(at));
        fields--;
      } else {
        fields = bytes.readInt16BE(at);
        at += 2;
        if (fields > 0) rows++;
      }
    }
    [skip, rest] = [Math.max(0, at - bytes.length), bytes.subarray(at)];
    return { bytes: chunk, rows };
  };
}

/** The output of one COPY TO STDOUT. A reader that stops early leaves the rest to be discarded, and the next statement waits. */
export async function* copyOut(
  client: pg.Client,
  sql: string,
  { format = "csv", setting }: { format?: "csv" | "binary"; setting?: string } = {},
): Blocks {
  // The library takes one statement. Both are queued at once, so that no other comes between them.
  const set = setting && client.query(setting);
  // As objects, the socket's chunks are not joined while they wait.
  const stream = client.query(copyStreams.to(sql, { objectMode: true, highWaterMark: 64 }));
  // The library only emits an error, and would go on reading the socket if it were asked for more.
  stream.on("error", () => stream.destroy());
  const frame = format === "csv" ? csvFramer() : binaryFramer();
  try {
    await set;
    for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
      const block = frame(chunk);
      if (block) yield block;
    }
  } catch (error) {
    throw postgresError(error);
  } finally {
    stream.resume();
  }
}

/** The counts of rows that the blocks had, and that the server took. */
export type Copied = { sent: number; stored: number };

/** Runs COPY FROM STDIN. */
export async function copyIn(
  client: pg.Client,
  sql: string,
  blocks: Blocks,
  onRows: (rows: number) => void,
): Promise<Copied> {
  const stream = client.query(copyStreams.from(sql));
  const ended = finished(stream).catch((error) => Promise.reject(postgresError(error)));
  let [sent, failed] = [0, false];
  ended.catch(() => (failed = true));
  try {
    for await (const { bytes, rows } of blocks) {
      if (!failed && !stream.write(bytes)) await Promise.race([ended, new Promise((go) => stream.once("drain", go))]);
      // An error from the server can arrive only in a turn of the event loop.
      await turn();
      if (failed) await ended;
      sent += rows;
      onRows(sent);
    }
  } catch (error) {
    if (!failed) stream.destroy(new Error("the rows could not be read"));
    await ended.catch(() => {});
    throw error;
  }
  if (!failed) stream.end();
  await ended;
  return { sent, stored: stream.rowCount };
}
