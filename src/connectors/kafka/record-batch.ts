import { crc32c } from "@platformatic/kafka";

// The client library makes a dozen buffers and bigints for each message, which is slower than the broker is. So the
// records of a batch (message format 2) are laid out here, straight from DuckDB's bytes.

const HEADER_BYTES = 61;
const CHECKED_FROM = 21;
/** The most that a record's lengths, offset and time take. */
const RECORD_FRAME_BYTES = 22;
const SMALLEST_BUFFER = 4096;

/** Where a key or a value lies. A NULL has the length -1. */
export interface Slice {
  bytes: Buffer;
  start: number;
  length: number;
}

/** Lets the broker drop a batch that comes twice. */
export interface ProducerIdentity {
  producerId: bigint;
  producerEpoch: number;
}

function varintSize(value: number): number {
  return value < 64 ? 1 : value < 8192 ? 2 : value < 2 ** 20 ? 3 : value < 2 ** 27 ? 4 : 5;
}

function writeVarint(target: Buffer, start: number, value: number): number {
  let at = start;
  let rest = ((value << 1) ^ (value >> 31)) >>> 0;
  for (; rest > 127; rest >>>= 7) target[at++] = (rest & 127) | 128;
  target[at] = rest;
  return at + 1;
}

function writeSlice(target: Buffer, from: number, { bytes, start, length }: Slice): number {
  let at = writeVarint(target, from, length);
  if (length > 32) return at + bytes.copy(target, at, start, start + length);
  for (let index = 0; index < length; index++) target[at++] = bytes[start + index]!;
  return at;
}

/** The end of each record: its headers. */
export function encodeHeaders(headers: Readonly<Record<string, string>> = {}): Buffer {
  const texts = Object.entries(headers).flatMap((pair) => pair.map((text) => Buffer.from(String(text))));
  const target = Buffer.alloc(texts.reduce((sum, { length }) => sum + length + 5, 5));
  let at = writeVarint(target, 0, texts.length / 2);
  for (const bytes of texts) at = writeSlice(target, at, { bytes, start: 0, length: bytes.length });
  return target.subarray(0, at);
}

/** The most bytes of key and value that a batch of `limit` bytes is sure to hold. */
export function roomForOne(limit: number, headers: Buffer): number {
  return limit - HEADER_BYTES - RECORD_FRAME_BYTES - headers.length;
}

/** Messages for one partition, in Kafka's own layout. */
export class RecordBatch {
  count = 0;
  readonly #limit: number;
  readonly #headers: Buffer;
  #bytes: Buffer;
  #end = HEADER_BYTES;

  constructor(limit: number, headers: Buffer, expectedBytes = SMALLEST_BUFFER) {
    this.#limit = limit;
    this.#headers = headers;
    this.#bytes = Buffer.allocUnsafe(Math.max(expectedBytes, HEADER_BYTES));
  }

  /** False if the batch is full. The first message is always taken. */
  add(key: Slice, value: Slice): boolean {
    const headers = this.#headers;
    const lengths = varintSize(this.count) + varintSize(key.length) + varintSize(value.length);
    const size = 2 + lengths + Math.max(key.length, 0) + Math.max(value.length, 0) + headers.length;
    const end = this.#end + varintSize(size) + size;
    if (end > this.#limit && this.count > 0) return false;
    if (end > this.#bytes.length) {
      const grown = Buffer.allocUnsafe(Math.max(end, Math.min(this.#bytes.length * 4, this.#limit)));
      this.#bytes.copy(grown, 0, 0, this.#end);
      this.#bytes = grown;
    }
    const target = this.#bytes;
    let at = writeVarint(target, this.#end, size);
    target[at++] = 0; // No attributes.
    target[at++] = 0; // The batch's own time.
    at = writeSlice(target, writeSlice(target, writeVarint(target, at, this.count++), key), value);
    for (let index = 0; index < headers.length; index++) target[at++] = headers[index]!;
    this.#end = end;
    return true;
  }

  /** An empty batch to follow this one. */
  next(): RecordBatch {
    return new RecordBatch(this.#limit, this.#headers, Math.min(this.#bytes.length, this.#limit));
  }

  /** The messages alone, which are the same whenever and by whomever they are sent. */
  get records(): Buffer {
    return this.#bytes.subarray(HEADER_BYTES, this.#end);
  }

  /** The whole batch. `sequence` is the count of messages that this producer has sent to the partition. */
  seal({ producerId, producerEpoch }: ProducerIdentity, sequence: number): Buffer {
    const batch = this.#bytes.subarray(0, this.#end);
    const now = BigInt(Date.now());
    let at = batch.writeBigInt64BE(0n, 0); // The broker sets the offset,
    at = batch.writeInt32BE(batch.length - 12, at);
    at = batch.writeInt32BE(-1, at); // and the leader's epoch.
    const checksumAt = batch.writeInt8(2, at);
    at = batch.writeInt16BE(0, CHECKED_FROM); // Neither compressed nor in a transaction.
    at = batch.writeInt32BE(this.count - 1, at);
    at = batch.writeBigInt64BE(now, batch.writeBigInt64BE(now, at));
    at = batch.writeInt16BE(producerEpoch, batch.writeBigInt64BE(producerId, at));
    batch.writeInt32BE(this.count, batch.writeInt32BE(sequence % 2 ** 31, at));
    batch.writeUInt32BE(crc32c(batch.subarray(CHECKED_FROM)) >>> 0, checksumAt);
    return batch;
  }
}
