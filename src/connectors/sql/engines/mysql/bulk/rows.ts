import { Readable } from "node:stream";
import type { Connection, FieldPacket, Query } from "mysql2";
import { csvField } from "../../../read/spool.ts";
import type { Block, Blocks, NativeType } from "../../../schema/model.ts";
import { mysqlError } from "../connect/errors.ts";

const BLOCK_BYTES = 2 ** 18;
const [PLAIN, TEXT, BYTES, BITS, INSTANT] = [0, 1, 2, 3, 4];
const [QUOTE, COMMA, NEWLINE] = [34, 44, 10];

function kindOf({ type, holds, numeral }: NativeType, zoned = false): number {
  if (type.startsWith("bit")) return BITS;
  if (holds === "BLOB") return BYTES;
  if (type.startsWith("timestamp") && zoned) return INSTANT;
  return (holds === "VARCHAR" && !numeral) || holds === "JSON" ? TEXT : PLAIN;
}

const bitsOf = (bytes: Buffer): string => String(BigInt(`0x0${bytes.toString("hex")}`));

/**
 * Writes one row of the text protocol as a line of CSV, and gives where the line ends. Each value is its length and
 * its bytes: https://dev.mysql.com/doc/dev/mysql-server/latest/page_protocol_com_query_response_text_resultset_row.html
 */
function writeRow(from: Buffer, start: number, kinds: Uint8Array, to: Buffer, offset: number): number {
  let at = start;
  let out = offset;
  for (let column = 0; column < kinds.length; column++) {
    let length = from[at++]!;
    if (length === 251) {
      to[out++] = 78;
      to[out++] = 85;
      to[out++] = 76;
      to[out++] = 76;
      to[out++] = COMMA;
      continue;
    }
    if (length > 251) {
      const width = length === 252 ? 2 : length === 253 ? 3 : 8;
      length = from.readUIntLE(at, Math.min(width, 6));
      at += width;
    }
    const end = at + length;
    const kind = kinds[column];
    if (kind === TEXT) {
      to[out++] = QUOTE;
      while (at < end) {
        const byte = from[at++]!;
        to[out++] = byte;
        if (byte === QUOTE) to[out++] = QUOTE;
      }
      to[out++] = QUOTE;
    } else if (kind === BYTES || kind === BITS) {
      const text = kind === BITS ? bitsOf(from.subarray(at, end)) : `\\x${from.toString("hex", at, end)}`;
      out += to.write(text, out, "latin1");
      at = end;
    } else {
      while (at < end) to[out++] = from[at++]!;
      if (kind === INSTANT) {
        to[out++] = 43;
        to[out++] = 48;
        to[out++] = 48;
      }
    }
    to[out++] = COMMA;
  }
  to[out - 1] = NEWLINE;
  return out;
}

interface Packet {
  buffer: Buffer;
  offset: number;
  end: number;
  isEOF(): boolean;
}
type RowState = (this: unknown, packet: Packet, connection: unknown) => unknown;

/**
 * The queue for a command's blocks. It also ends if the connection does, which the command would not be told. A reader
 * that stops early leaves the rest to be discarded, and the connection's next statement waits for that.
 */
function queueFor(connection: Connection, command: Query, flush: () => void): Readable {
  const resume = (): void => connection.resume();
  const queue = new Readable({ objectMode: true, highWaterMark: 4, read: resume }).on("close", resume);
  const fail = (error: unknown): void => {
    connection.off("error", fail);
    queue.destroy(mysqlError(error));
  };
  connection.on("error", fail);
  command.on("error", fail).on("end", () => {
    connection.off("error", fail);
    flush();
    queue.push(null);
    resume();
  });
  return queue;
}

/** Holds the socket back while the queue is full. */
function enqueue(queue: Readable, connection: Connection, block: Block): void {
  if (block.rows > 0 && !queue.destroyed && !queue.push(block)) connection.pause();
}

/**
 * A query's rows as CSV. It takes the place of the driver's step for a row, which would make a JavaScript value of
 * each cell. `typesOf` gives the columns' types from the server's description.
 */
export async function* textRows(
  connection: Connection,
  sql: string,
  typesOf: (fields: FieldPacket[]) => NativeType[],
  zoned = false,
): Blocks {
  let kinds: Uint8Array;
  let bytes = Buffer.allocUnsafe(2 ** 13);
  let [filled, rows] = [0, 0];
  const flush = (): void => {
    enqueue(queue, connection, { bytes: bytes.subarray(0, filled), rows });
    [filled, rows] = [0, 0];
  };
  const command = connection.query({ sql, disableEval: true } as { sql: string }) as Query & { row: RowState };
  const queue = queueFor(connection, command, flush);
  const last = command.row;
  command.on("fields", (fields) => {
    kinds = Uint8Array.from(typesOf((fields ?? []) as unknown as FieldPacket[]), (type) => kindOf(type, zoned));
  });
  command.row = function row(packet, owner) {
    if (packet.isEOF()) return last.call(command, packet, owner);
    if (queue.destroyed) return row;
    const most = 2 * (packet.end - packet.offset) + 8 * kinds.length;
    if (filled + most > bytes.length) {
      flush();
      bytes = Buffer.allocUnsafe(Math.max(most, BLOCK_BYTES));
    }
    filled = writeRow(packet.buffer, packet.offset, kinds, bytes, filled);
    rows++;
    return row;
  };
  yield* queue;
}

/** The same through a prepared statement, which binds parameters and sends every digit of a FLOAT. */
export async function* preparedRows(
  connection: Connection,
  sql: string,
  values: unknown[],
  typesOf: (fields: FieldPacket[]) => NativeType[],
): Blocks {
  let kinds: number[];
  let [text, rows] = ["", 0];
  const flush = (): void => {
    enqueue(queue, connection, { bytes: Buffer.from(text, "latin1"), rows });
    [text, rows] = ["", 0];
  };
  // Text stays bytes, one to a character, since decoding would hide those that are not UTF-8.
  const fieldOf = (value: unknown, at: number): string =>
    csvField(value instanceof Buffer && kinds[at] !== BYTES ? value.toString("latin1") : value);
  const command = connection.execute({
    sql,
    values,
    rowsAsArray: true,
    typeCast(field, next) {
      if (!/BIT|GEOMETRY|VECTOR|STRING|VARCHAR|BLOB|JSON|ENUM|SET/.test(field.type)) return next();
      const bytes = field.buffer();
      return bytes && field.type === "BIT" ? bitsOf(bytes) : bytes;
    },
  });
  const queue = queueFor(connection, command, flush);
  command.on("fields", (fields) => {
    kinds = typesOf((fields ?? []) as unknown as FieldPacket[]).map((type) => kindOf(type));
  });
  command.on("result", (row) => {
    if (!Array.isArray(row)) return;
    text += `${row.map(fieldOf)}\n`;
    rows++;
    if (text.length >= BLOCK_BYTES) flush();
  });
  yield* queue;
}
