import { KirkeError } from "../../common/error.ts";
import { keyOrderOf, withKeyOrder } from "../../common/key-order.ts";
import { thresholds } from "../../common/thresholds.ts";
import type { Row } from "../../graph/context.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import type { Spec } from "../../graph/task.ts";
import { producerOf } from "../../planner/routes.ts";
import { type RowBatch, readRows } from "../../staging/read-rows.ts";
import { describeValue } from "../../types/profile.ts";
import { inputResult, type Job } from "../job.ts";

export type Batches = AsyncIterable<RowBatch<unknown>>;

/** An `each` may change the object that it is given, and another task may be given the same array. */
const copied = (item: unknown): unknown =>
  typeof item === "object" && item?.constructor === Object ? withKeyOrder({ ...item }, keyOrderOf(item)) : item;

/** Copies arrays and plain objects at every depth. Anything else, such as a client or a decimal, is shared. */
export function deepCopy(value: unknown, copies = new Map<unknown, unknown>()): unknown {
  if (!Array.isArray(value) && !isPlainObject(value)) return value;
  if (copies.has(value)) return copies.get(value);
  const copy = (Array.isArray(value) ? [...value] : withKeyOrder({ ...value }, keyOrderOf(value))) as Row;
  copies.set(value, copy);
  for (const key of Object.keys(copy)) copy[key] = deepCopy(copy[key], copies);
  return copy;
}

/** The items of an `each`, behind `first`, and their number if it is known. Unless they are live, they can be opened again. */
export function eachInput(
  job: Job,
  spec: Extract<Spec, { kind: "each" }>,
  first: readonly unknown[],
): { open(): Batches; columns: ReadonlySet<string>; total?: number } {
  const input = job.feed ? undefined : (job.share?.input ?? inputResult(job, spec.input));
  const items = input?.kind === "value" ? input.value : [];
  if (!Array.isArray(items)) {
    const given = items === undefined || items === null ? items : describeValue(items);
    throw new KirkeError("task", `\`each\` needs rows or an array, but its input is ${given}`);
  }
  // A live input may gain columns.
  const columns = new Set(input?.kind === "table" ? input.table.columns.map(({ name }) => name) : []);
  async function* open(): Batches {
    for (const list of [first, items as unknown[]]) {
      for (let at = 0; at < list.length; at += thresholds.arrayBatchItems)
        yield { rows: list.slice(at, at + thresholds.arrayBatchItems).map(copied) };
    }
    for await (const rows of job.feed?.channel.batches((wait) => job.waiting(wait)) ?? []) {
      if (isPlainObject(rows[0])) for (const key of Object.keys(rows[0])) columns.add(key);
      yield { rows };
    }
    if (input?.kind !== "table") return;
    const table = job.items ?? input.table;
    // A function's rows have its own keys, as they do when they are live.
    const keys = producerOf(job.context.node) && table.columns.map(({ name, key }) => key ?? name);
    yield* readRows(job.context.staging, table, keys);
  }
  const total = input && first.length + (input.kind === "table" ? input.table.count : items.length);
  return { open, columns, total };
}

/** The same items in arrays of `size`, the last one shorter. Each array is one item of the batches that come out. */
export async function* grouped(batches: Batches, size: number): Batches {
  let group: unknown[] = [];
  for await (const { rows } of batches) {
    const groups: unknown[][] = [];
    for (const row of rows) {
      if (group.push(row) < size) continue;
      groups.push(group);
      group = [];
    }
    if (groups.length > 0) yield { rows: groups };
  }
  if (group.length > 0) yield { rows: [group] };
}
