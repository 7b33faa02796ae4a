import { KirkeError } from "../../common/error.ts";
import type { ConnectorContext } from "../connector.ts";
import { fingerprint } from "../service/fingerprint.ts";
import { consume, type Message, type OffsetRange, storedRanges } from "./consumer.ts";
import type { Topic } from "./topic.ts";

/** A message that was read, by which a later run recognises its partition. */
type Checksum = [offset: string, digest: string];

/** How far a topic has been read. The lists go by partition. */
export interface Position {
  offsets: string[];
  /** The last message read. */
  last: (Checksum | null)[];
  /** Brokers give one from Kafka 2.8 on. */
  topicId?: string;
}

/** Whether a partition still holds what was read from it. Retention and compaction can leave that unknown. */
type Match = boolean | undefined;

export function checksumOf({ offset, timestamp, key, value }: Message): Checksum {
  return [String(offset), fingerprint(`${timestamp} ${key?.length} `, key ?? "", value ?? "").slice(0, 12)];
}

async function checksumAt(topic: Topic, partition: number, offset: bigint): Promise<Checksum | null> {
  const [message] = (await Array.fromAsync(consume(topic, partition, [offset, offset + 1n]))).flat();
  return message ? checksumOf(message) : null;
}

/** Whether the topic is another than the one that was read. Its messages count for more than its id, as a mirror's is new. */
export function isRecreated(matches: readonly Match[], storedId?: string, presentId?: string): boolean {
  if (storedId && presentId) return storedId !== presentId && (matches.includes(false) || !matches.includes(true));
  return matches.includes(false) && !matches.includes(true);
}

/** What each partition holds past the stored position, and the position at their ends but for the messages to come. */
export async function unreadRanges(
  topic: Topic,
  io: ConnectorContext,
): Promise<{ ranges: OffsetRange[]; next: Position }> {
  const given = (io.position() ?? []) as Position | string[];
  // The first release stored the offsets alone.
  let stored: Position = Array.isArray(given) ? { offsets: given, last: [] } : given;
  const held = await storedRanges(topic);
  const last = [...stored.last];
  const compare = async (offset: string, partition: number): Promise<Match> => {
    const [range, known] = [held[partition], stored.last[partition]];
    if (!range || BigInt(offset) > range[1]) return false;
    const at = known ? BigInt(known[0]) : BigInt(offset) - 1n;
    const found = at < range[0] ? null : await checksumAt(topic, partition, at);
    last[partition] ??= found;
    return known && found ? known[1] === found[1] : undefined;
  };
  const matches = await Promise.all(stored.offsets.map(compare));
  if (!Array.isArray(given) && isRecreated(matches, stored.topicId, topic.id)) {
    io.notice(`the topic ${topic.name} was made anew since the last run, so it is read from its start`);
    stored = { offsets: [], last: [] };
    last.length = 0;
  } else if (matches.includes(false)) {
    throw new KirkeError(
      "io",
      `${topic.name} cannot be read on: partition ${matches.indexOf(false)} no longer holds the last message that was read`,
      { hint: "If it was cut back or the topic was made anew, read it all again after kirke state --reset." },
    );
  }
  const ranges = held.map(([first, end], partition): OffsetRange => {
    const from = BigInt(stored.offsets[partition] ?? first);
    if (from >= first) return [from, end];
    io.notice(`Kafka deleted offsets ${from} to ${first - 1n} of partition ${partition} before they were read`);
    return [first, end];
  });
  const offsets = held.map(([, end]) => String(end));
  return { ranges, next: { offsets, last: held.map((_, partition) => last[partition] ?? null), topicId: topic.id } };
}
