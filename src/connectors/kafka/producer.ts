import { createAPI, findErrorBy, initProducerIdV1, produceV7, ResponseError, Writer } from "@platformatic/kafka";
import { withFailpoints } from "../../common/failpoint.ts";
import type { ConnectorContext } from "../connector.ts";
import { DeliveryLog } from "../service/delivery-log.ts";
import { fingerprint } from "../service/fingerprint.ts";
import { partitionOf } from "./partition.ts";
import { RecordBatch, type Slice } from "./record-batch.ts";
import type { Topic } from "./topic.ts";

const ALL_REPLICAS = -1;
const BROKER_TIMEOUT = 25_000;
/** The most memory for batches that are being filled, and again for those that wait for their turn. */
const BUFFERED_BYTES = 32_000_000;

function produceRequest(topic: string, partition: number, batch: Buffer): Writer {
  const head = Writer.create().appendString(null, false).appendInt16(ALL_REPLICAS).appendInt32(BROKER_TIMEOUT);
  return head.appendInt32(1).appendString(topic, false).appendInt32(1).appendInt32(partition).appendBytes(batch, false);
}

const produceApi = createAPI<Parameters<typeof produceRequest>, unknown>(
  produceV7.api.key,
  produceV7.api.version,
  produceRequest,
  produceV7.parseResponse,
  false,
  false,
);

/** One partition's batches. Each waits for the one before it, which keeps a key's order through any retry. */
interface PartitionQueue {
  filling: RecordBatch;
  sequence: number;
  /** Stands for all that the queue has carried. Keyed batches after a changed one count as changed, to keep order. */
  history: string;
  last: Promise<void>;
}

export interface Producer {
  add(key: Slice, value: Slice): void;
  /** Waits until there is room for more messages. After a failure, it lets the requests under way end and throws. */
  ready(): Promise<void>;
}

/**
 * Sends what `fill` adds in large batches, to all partitions at once, and notes each acknowledgement for a resume. It
 * ends once every message is acknowledged.
 */
export async function produce(
  topic: Topic,
  plan: { partitions: number; maxBytes: number; headers: Buffer; totalRows: number },
  fill: (producer: Producer) => Promise<void>,
  io: ConnectorContext,
): Promise<void> {
  const { partitions, maxBytes, headers, totalRows } = plan;
  const identity = await topic.atLeader(0, (leader) =>
    initProducerIdV1.api.async(leader, null, BROKER_TIMEOUT, -1n, -1),
  );
  const deliveries = new DeliveryLog(io);
  const batchBytes = Math.min(maxBytes, 1_000_000, Math.max(16_384, BUFFERED_BYTES / partitions)) | 0;
  const queues: PartitionQueue[] = Array.from({ length: partitions }, (_, partition) => ({
    filling: new RecordBatch(batchBytes, headers),
    sequence: 0,
    history: String(partition),
    last: Promise.resolve(),
  }));
  const pending = new Set<Promise<void>>();
  /** Messages with no key fill a batch, which then goes to the next partition in turn. */
  let unkeyed = new RecordBatch(Math.min(maxBytes, 1_000_000), headers);
  let turn = Math.floor(Math.random() * partitions);
  let rows = 0;
  /** The requests made, less those that the broker turned away for good. */
  let unrefused = 0;
  let failure: { error: unknown } | undefined;

  function fail(error: unknown): void {
    failure ??= { error };
  }

  function count(batch: RecordBatch): void {
    rows += batch.count;
    io.progress({ rows, totalRows });
  }

  async function deliver(partition: number, batch: RecordBatch, request: string): Promise<void> {
    if (failure) return;
    const bytes = batch.seal(identity, queues[partition]!.sequence);
    queues[partition]!.sequence += batch.count;
    await topic.atLeader(partition, async (leader) => {
      unrefused++;
      const post = (): Promise<unknown> => produceApi.async(leader, topic.name, partition, bytes);
      await withFailpoints("kafka.produce", post).catch((error) => {
        // The first attempt arrived after all.
        if (findErrorBy(error, "apiId", "DUPLICATE_SEQUENCE_NUMBER")) return;
        if (error instanceof ResponseError && findErrorBy(error, "canRetry", false)) unrefused--;
        throw error;
      });
    });
    await withFailpoints("kafka.acknowledge", () => deliveries.acknowledged(request));
    count(batch);
  }

  function send(partition: number, batch: RecordBatch, request: string): void {
    if (deliveries.alreadySent(request, batch.count)) return void count(batch);
    const queue = queues[partition]!;
    const sent: Promise<void> = queue.last
      .then(() => deliver(partition, batch, request))
      .catch(fail)
      .finally(() => pending.delete(sent));
    queue.last = sent;
    pending.add(sent);
  }

  function sendUnkeyed(): void {
    send(turn++ % partitions, unkeyed, fingerprint(unkeyed.records));
    unkeyed = unkeyed.next();
  }

  function sendKeyed(partition: number): void {
    const queue = queues[partition]!;
    queue.history = fingerprint(queue.history, queue.filling.records);
    send(partition, queue.filling, queue.history);
    queue.filling = queue.filling.next();
  }

  function add(key: Slice, value: Slice): void {
    if (key.length < 0) {
      while (!unkeyed.add(key, value)) sendUnkeyed();
    } else {
      const partition = partitionOf(key, partitions);
      while (!queues[partition]!.filling.add(key, value)) sendKeyed(partition);
    }
  }

  async function ready(most = BUFFERED_BYTES / 1_000_000): Promise<void> {
    while (pending.size > (failure ? 0 : most)) await pending.values().next().value;
    if (failure) throw failure.error;
  }

  async function sendAll(): Promise<void> {
    try {
      await fill({ add, ready });
      if (unkeyed.count > 0) sendUnkeyed();
      for (const [partition, { filling }] of queues.entries()) if (filling.count > 0) sendKeyed(partition);
    } catch (error) {
      fail(error);
    }
    await ready(0);
  }

  await deliveries.commit(sendAll, () => unrefused > 0);
}
