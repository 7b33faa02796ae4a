import { createAPI, findErrorBy, initProducerIdV1, produceV7, ResponseError, Writer } from "@platformatic/kafka";
import { withFailpoints } from "../../common/failpoint.ts";
import type { ConnectorContext } from "../connector.ts";
import { DeliveryLog } from "../service/delivery-log.ts";
import { fingerprint } from "../service/fingerprint.ts";
import { partitionOf } from "./partition.ts";
import { type ProducerIdentity, RecordBatch, type Slice } from "./record-batch.ts";
import type { Topic } from "./topic.ts";

const ALL_REPLICAS = -1;
const BROKER_TIMEOUT = 25_000;
/** The most memory for batches that are being filled, and again for those that wait for their turn. */
const BUFFERED_BYTES = 32_000_000;

function produceRequest(topic: string, partition: number, batch: Buffer): Writer {
  const head = Writer.create().appendString(null, false).appendInt16(ALL_REPLICAS).appendInt32(BROKER_TIMEOUT);
  return head.appendInt32(1).appendString(topic, false).appendInt32(1).appendInt32(partition).appendBytes(batch, false);
}

const produce = createAPI<Parameters<typeof produceRequest>, unknown>(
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

export interface ProducerPlan {
  partitions: number;
  identity: ProducerIdentity;
  maxBytes: number;
  headers: Buffer;
  totalRows: number;
}

export function newIdentity(topic: Topic): Promise<ProducerIdentity> {
  return topic.atLeader(0, (connection) => initProducerIdV1.api.async(connection, null, BROKER_TIMEOUT, -1n, -1));
}

/** Sends messages in large batches, to all partitions at once, and notes each acknowledgement for a resume. */
export class Producer {
  readonly #topic: Topic;
  readonly #plan: ProducerPlan;
  readonly #io: ConnectorContext;
  readonly #deliveries: DeliveryLog;
  readonly #queues: PartitionQueue[];
  readonly #batchBytes: number;
  readonly #pending = new Set<Promise<void>>();
  /** Messages with no key fill a batch, which then goes to the next partition in turn. */
  #unkeyed: RecordBatch;
  #turn: number;
  #rows = 0;
  /** The requests made, less those that the broker turned away for good. */
  #unrefused = 0;
  #failure: { error: unknown } | undefined;

  constructor(topic: Topic, plan: ProducerPlan, io: ConnectorContext) {
    this.#topic = topic;
    this.#plan = plan;
    this.#io = io;
    this.#deliveries = new DeliveryLog(io);
    this.#batchBytes = Math.min(plan.maxBytes, 1_000_000, Math.max(16_384, BUFFERED_BYTES / plan.partitions)) | 0;
    this.#turn = Math.floor(Math.random() * plan.partitions);
    this.#unkeyed = new RecordBatch(Math.min(plan.maxBytes, 1_000_000), plan.headers);
    this.#queues = Array.from({ length: plan.partitions }, (_, partition) => ({
      filling: new RecordBatch(this.#batchBytes, plan.headers),
      sequence: 0,
      history: String(partition),
      last: Promise.resolve(),
    }));
  }

  add(key: Slice, value: Slice): void {
    if (key.length < 0) {
      while (!this.#unkeyed.add(key, value)) this.#sendUnkeyed();
    } else {
      const partition = partitionOf(key, this.#queues.length);
      while (!this.#queues[partition]!.filling.add(key, value)) this.#sendKeyed(partition);
    }
  }

  #sendUnkeyed(): void {
    const batch = this.#unkeyed;
    this.#unkeyed = batch.next();
    this.#send(this.#turn++ % this.#queues.length, batch, fingerprint(batch.records));
  }

  #sendKeyed(partition: number): void {
    const queue = this.#queues[partition]!;
    const batch = queue.filling;
    queue.filling = batch.next();
    queue.history = fingerprint(queue.history, batch.records);
    this.#send(partition, batch, queue.history);
  }

  #count(rows: number): void {
    this.#rows += rows;
    this.#io.progress({ rows: this.#rows, totalRows: this.#plan.totalRows });
  }

  #send(partition: number, batch: RecordBatch, request: string): void {
    if (this.#deliveries.alreadySent(request, batch.count)) {
      this.#count(batch.count);
      return;
    }
    const queue = this.#queues[partition]!;
    const deliver = async (): Promise<void> => {
      if (this.#failure) return;
      const bytes = batch.seal(this.#plan.identity, queue.sequence);
      queue.sequence += batch.count;
      await this.#topic.atLeader(partition, async (connection) => {
        this.#unrefused++;
        const send = (): Promise<unknown> => produce.async(connection, this.#topic.name, partition, bytes);
        await withFailpoints("kafka.produce", send).catch((error) => {
          // The first attempt arrived after all.
          if (findErrorBy(error, "apiId", "DUPLICATE_SEQUENCE_NUMBER")) return;
          if (error instanceof ResponseError && findErrorBy(error, "canRetry", false)) this.#unrefused--;
          throw error;
        });
      });
      await withFailpoints("kafka.acknowledge", () => this.#deliveries.acknowledged(request));
      this.#count(batch.count);
    };
    const sent: Promise<void> = queue.last
      .then(deliver)
      .catch((error) => {
        this.#failure ??= { error };
      })
      .finally(() => this.#pending.delete(sent));
    queue.last = sent;
    this.#pending.add(sent);
  }

  /** Waits until there is room for more messages. After a failure, it lets the requests under way end and throws. */
  async ready(most = BUFFERED_BYTES / 1_000_000): Promise<void> {
    while (this.#pending.size > (this.#failure ? 0 : most)) await this.#pending.values().next().value;
    if (this.#failure) throw this.#failure.error;
  }

  /** Sends what `fill` adds, and ends once every message is acknowledged. */
  produce(fill: (producer: Producer) => Promise<void>): Promise<void> {
    const send = async (): Promise<void> => {
      try {
        await fill(this);
        if (this.#unkeyed.count > 0) this.#sendUnkeyed();
        for (const [partition, { filling }] of this.#queues.entries())
          if (filling.count > 0) this.#sendKeyed(partition);
      } catch (error) {
        this.#failure ??= { error };
      }
      await this.ready(0);
    };
    return this.#deliveries.commit(send, () => this.#unrefused > 0);
  }
}
