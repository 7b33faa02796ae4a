import { fetchV11, type KafkaRecord, listOffsetsV2, type RecordsBatch } from "@platformatic/kafka";
import { KirkeError } from "../../common/error.ts";
import type { Topic } from "./topic.ts";

const READ_COMMITTED = 1;
const CONSUMER = -1;
const [LATEST, EARLIEST] = [-1n, -2n];
const FETCH_BYTES = 4 * 2 ** 20;
const [TRANSACTIONAL, CONTROL, LOG_APPEND_TIME] = [1 << 4, 1 << 5, 1 << 3];
const MOST_EMPTY_FETCHES = 20;

export interface Message extends Pick<KafkaRecord, "key" | "value"> {
  partition: number;
  offset: bigint;
  /** Milliseconds since 1970, or -1. */
  timestamp: bigint;
}

/** From the first offset up to, and without, the last. */
export type OffsetRange = readonly [bigint, bigint];

/** What each partition holds now, leaving out transactions that are still open. */
export async function storedRanges(topic: Topic): Promise<OffsetRange[]> {
  const offsetAt = (partition: number, timestamp: bigint): Promise<bigint> =>
    topic.atLeader(partition, async (connection) => {
      const partitions = [{ partitionIndex: partition, currentLeaderEpoch: -1, timestamp }];
      const asked = [{ name: topic.name, partitions }];
      const { topics } = await listOffsetsV2.api.async(connection, CONSUMER, READ_COMMITTED, asked);
      return topics[0]!.partitions[0]!.offset;
    });
  const rangeOf = (_: unknown, partition: number): Promise<OffsetRange> =>
    Promise.all([offsetAt(partition, EARLIEST), offsetAt(partition, LATEST)]);
  return Promise.all(Array.from({ length: await topic.existingPartitions() }, rangeOf));
}

/** The batches of one fetch that hold data: not transaction markers, and not what an aborted transaction wrote. */
export function committedBatches(
  batches: readonly RecordsBatch[],
  aborted: readonly { producerId: bigint; firstOffset: bigint }[],
): RecordsBatch[] {
  const ahead = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();
  return batches.filter(({ attributes, firstOffset, lastOffsetDelta, producerId }) => {
    const last = firstOffset + BigInt(lastOffsetDelta);
    while (ahead.length > 0 && ahead.at(-1)!.firstOffset <= last) aborting.add(ahead.pop()!.producerId);
    if (attributes & CONTROL) aborting.delete(producerId);
    return !(attributes & CONTROL) && !(attributes & TRANSACTIONAL && aborting.has(producerId));
  });
}

/** A partition's committed messages in a range, in order. It joins no consumer group. */
export async function* consume(topic: Topic, partition: number, [from, to]: OffsetRange): AsyncGenerator<Message[]> {
  let emptyFetches = 0;
  for (let next = from; next < to; ) {
    const wanted = { partition, fetchOffset: next, partitionMaxBytes: FETCH_BYTES };
    const asked = [{ topicId: topic.name, partitions: [{ ...wanted, currentLeaderEpoch: -1, lastFetchedEpoch: -1 }] }];
    const { responses } = await topic.atLeader(partition, (connection) =>
      fetchV11.api.async(connection, 500, 1, FETCH_BYTES, READ_COMMITTED, 0, -1, asked, [], ""),
    );
    const { records, abortedTransactions } = responses[0]?.partitions[0] ?? {};
    const last = records?.at(-1);
    const reached = last ? last.firstOffset + BigInt(last.lastOffsetDelta) + 1n : next;
    emptyFetches = reached > next ? 0 : emptyFetches + 1;
    if (emptyFetches > MOST_EMPTY_FETCHES) {
      const why = `partition ${partition} gives nothing at offset ${next}`;
      throw new KirkeError("io", `${topic.name} cannot be read: ${why}`);
    }
    for (const batch of committedBatches(records ?? [], abortedTransactions ?? [])) {
      const messages = batch.records.map(({ key, value, offsetDelta, timestampDelta }) => ({
        key,
        value,
        partition,
        offset: batch.firstOffset + BigInt(offsetDelta),
        timestamp: batch.attributes & LOG_APPEND_TIME ? batch.maxTimestamp : batch.firstTimestamp + timestampDelta,
      }));
      yield messages.filter(({ offset }) => offset >= next && offset < to);
    }
    if (reached > next) next = reached;
  }
}
