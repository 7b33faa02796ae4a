import type { Slice } from "./record-batch.ts";

const MIX = 0x5bd1e995;

/**
 * The partition that Kafka's Java client picks for a key, so that other producers of the topic agree. The client
 * library's murmur2 works in bigints, at many times the cost.
 */
export function partitionOf({ bytes, start, length }: Slice, partitions: number): number {
  const end = start + length;
  let hash = 0x9747b28c ^ length;
  let at = start;
  for (; at + 4 <= end; at += 4) {
    const word = Math.imul(bytes.readInt32LE(at), MIX);
    hash = Math.imul(hash, MIX) ^ Math.imul(word ^ (word >>> 24), MIX);
  }
  if (at < end) hash = Math.imul(hash ^ bytes.readUIntLE(at, end - at), MIX);
  hash = Math.imul(hash ^ (hash >>> 13), MIX);
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions;
}
