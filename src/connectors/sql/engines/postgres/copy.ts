import type pg from "pg";
import { BlockQueue } from "../../read/block-queue.ts";
import type { Block } from "../../schema/model.ts";
import { postgresError } from "./connect/connect.ts";

// COPY's part of the protocol: https://www.postgresql.org/docs/current/protocol-flow.html#PROTOCOL-COPY

/** COPY's options for the CSV that `spool.ts` describes. */
export const CSV = "format csv, null 'NULL'";

const COPY_DATA = "d".charCodeAt(0);
const HEADER = 5;
const ignore = (): void => {};

/**
 * The output of COPY TO STDOUT. The server sends a message for each row, so while it runs the socket is read here, and
 * the rows of a chunk are moved together in place. Every other message goes on to the driver.
 */
export async function* copyOut(client: pg.Client, sql: string): AsyncGenerator<Block> {
  const socket = client.connection.stream;
  const queue = new BlockQueue(socket);
  let driver: (bytes: Buffer) => void;
  let pending: Buffer[] = [];
  let missing = 0;
  let attached = false;
  const detach = (): void => {
    if (attached) socket.off("data", onData).on("data", driver);
    attached = false;
  };
  function onData(chunk: Buffer): void {
    missing -= chunk.length;
    if (missing > 0) return void pending.push(chunk);
    const bytes = pending.length > 0 ? Buffer.concat([...pending, chunk]) : chunk;
    const others: Buffer[] = [];
    let [at, filled, rows] = [0, 0, 0];
    missing = 0;
    while (at + HEADER <= bytes.length) {
      const end = at + 1 + bytes.readUInt32BE(at + 1);
      if (end > bytes.length) {
        missing = end - bytes.length;
        break;
      }
      if (bytes[at] === COPY_DATA) {
        bytes.copyWithin(filled, at + HEADER, end);
        filled += end - at - HEADER;
        rows++;
      } else others.push(Buffer.from(bytes.subarray(at, end)));
      at = end;
    }
    pending = at < bytes.length ? [bytes.subarray(at)] : [];
    if (rows > 0) queue.push({ bytes: bytes.subarray(0, filled), rows });
    for (const message of others) driver(message);
    if (!attached) for (const rest of pending) driver(rest);
  }
  const end = (error?: unknown): void => {
    detach();
    queue.end(error && postgresError(error));
  };
  client.query({
    submit(connection: pg.Connection) {
      driver = socket.listeners("data")[0] as typeof driver;
      socket.off("data", driver).on("data", onData);
      attached = true;
      connection.query(sql);
    },
    handleCommandComplete: ignore,
    handleReadyForQuery: () => end(),
    handleError: end,
  } as pg.Submittable);
  yield* queue;
}

/** Runs COPY FROM STDIN, and gives the count of rows that the server took. */
export async function copyIn(
  client: pg.Client,
  sql: string,
  blocks: AsyncIterable<Block>,
  onRows: (rows: number) => void,
): Promise<number> {
  const connection = client.connection as pg.Connection & { endCopyFrom(): void; sendCopyFail(message: string): void };
  const socket = connection.stream;
  const [started, ended] = [Promise.withResolvers<void>(), Promise.withResolvers<unknown>()];
  let count = 0;
  let over = false;
  let wake = ignore;
  const end = (error?: unknown): void => {
    over = true;
    started.resolve();
    ended.resolve(error);
    wake();
  };
  client.query({
    submit: () => connection.query(sql),
    handleCopyInResponse: started.resolve,
    handleCommandComplete({ text }: { text: string }) {
      count = Number(text.split(" ")[1]);
    },
    handleReadyForQuery: () => end(),
    handleError: end,
  } as pg.Submittable);
  let sent = 0;
  try {
    for await (const { bytes, rows } of blocks) {
      await started.promise;
      if (over) break;
      const header = Buffer.from([COPY_DATA, 0, 0, 0, 0]);
      header.writeUInt32BE(bytes.length + 4, 1);
      socket.cork();
      socket.write(header);
      // Waiting on the write also gives the event loop a turn, in which an error from the server can arrive.
      await new Promise<void>((resolve) => {
        wake = resolve;
        socket.write(bytes, () => setImmediate(resolve));
        socket.uncork();
      });
      sent += rows;
      onRows(sent);
    }
  } catch (error) {
    await started.promise;
    if (!over) connection.sendCopyFail("the rows could not be read");
    await ended.promise;
    throw error;
  }
  await started.promise;
  if (!over) connection.endCopyFrom();
  const error = await ended.promise;
  if (error) throw postgresError(error);
  return count;
}
