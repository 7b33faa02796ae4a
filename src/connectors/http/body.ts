import { readFileSync } from "node:fs";
import { readPart } from "../../formats/bytes.ts";

/** A reply's content: in memory, or in a temporary file if it is long. */
export type Body = Buffer | { path: string };

export const isEmptyBody = (body: Body): boolean => Buffer.isBuffer(body) && body.length === 0;

export const bytesOf = (body: Body): Buffer => (Buffer.isBuffer(body) ? body : readFileSync(body.path));

/** Up to `length` bytes from `start`, which counts from the end if it is negative. */
export const partOf = (body: Body, start: number, length: number): Buffer =>
  Buffer.isBuffer(body) ? body.subarray(start).subarray(0, length) : readPart(body.path, start, length).bytes;
