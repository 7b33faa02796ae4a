import { randomUUID } from "node:crypto";
import type { ChainableCommander, Redis } from "ioredis";
import { digest } from "../state/folder.ts";
import { type IncrementalState, localState, type StateChange, type StateEntry } from "../state/incremental.ts";
import { Store } from "../state/store.ts";
import type { ObjectStore } from "./transport/object-store.ts";
import { ignore, PREFIX, queueFailed } from "./transport/redis.ts";

/** An entry as Redis holds it. Only a position or a time is there itself: keys, rows and state lie in the store. */
type Stored = Omit<StateEntry, "value"> & ({ value: string } | { object: string; text: boolean });

const scopeKey = (pipeline: string): string => `${PREFIX}:scopes:${pipeline}`;
const entriesKey = (scope: string): string => `${PREFIX}:memory:${digest(scope)}`;
const isTaskState = ({ kind }: StateEntry): boolean => kind === "state" || kind === "lastRun";

async function repliesOf(transaction: ChainableCommander): Promise<unknown[]> {
  const replies = (await transaction.exec().catch(queueFailed)) ?? [];
  return replies.map(([error, reply]) => (error ? queueFailed(error) : reply));
}

async function fromStateFile(read: (state: IncrementalState) => Promise<StateEntry[]>): Promise<StateEntry[]> {
  const store = new Store();
  return read(localState(store)).finally(() => store.close());
}

/** Cursors, `once` keys and `ctx.state` for all of a cluster's coordinators. It starts from what the state file has. */
export function clusterState(redis: Redis, store: ObjectStore): IncrementalState {
  const put = async ({ scope, pipeline, task, kind, label, count, value }: StateEntry): Promise<Stored> => {
    const entry = { scope, pipeline, task, kind, label, count };
    const text = typeof value === "string";
    if (text && ["cursor", "position", "lastRun"].includes(kind)) return { ...entry, value };
    const object = `memory/${randomUUID()}`;
    await store.write(object, text ? Buffer.from(value) : value);
    return { ...entry, object, text };
  };
  const get = async (json: string): Promise<StateEntry> => {
    const stored = JSON.parse(json) as Stored;
    if ("value" in stored) return stored;
    const { object, text, ...entry } = stored;
    const bytes = await store.read(object);
    return { ...entry, value: text ? bytes.toString() : bytes };
  };
  const listed = (scope: string): Promise<string[]> => redis.lrange(entriesKey(scope), 0, -1).catch(queueFailed);
  const shared = async (scope: string): Promise<StateEntry[]> => Promise.all((await listed(scope)).map(get));
  const local = (scope: string): Promise<StateEntry[]> => fromStateFile((state) => state.load(scope));

  /** The first keys that are added to a scope bring along those that the state file has. */
  const withInherited = async (change: StateChange): Promise<StateChange[]> =>
    change.adds && (await listed(change.scope)).length === 0
      ? [...(await local(change.scope)).map((entry) => ({ ...entry, adds: true })), change]
      : [change];

  return {
    async load(scope) {
      const entries = await shared(scope);
      return entries.length > 0 ? entries : local(scope);
    },
    async loadTaskState(pipeline) {
      const scopes = await redis.smembers(scopeKey(pipeline)).catch(queueFailed);
      const inherited = await fromStateFile((state) => state.loadTaskState(pipeline));
      const entries = (await Promise.all(scopes.map(shared))).flat();
      return [...inherited.filter(({ scope }) => !scopes.includes(scope)), ...entries];
    },
    async apply(given) {
      const changes = (await Promise.all(given.map(withInherited))).flat();
      const entries = (await Promise.all(changes.map(put))).map((entry) => JSON.stringify(entry));
      const transaction = redis.multi();
      for (const [at, change] of changes.entries()) {
        const key = entriesKey(change.scope);
        if (!change.adds) transaction.lrange(key, 0, -1).del(key);
        transaction.rpush(key, entries[at]!);
        if (isTaskState(change)) transaction.sadd(scopeKey(change.pipeline), change.scope);
      }
      const replaced = (await repliesOf(transaction)).filter(Array.isArray).flat() as string[];
      // A transaction that was sent again after a lost connection has replaced its own entries.
      const stale = replaced.filter((json) => !entries.includes(json)).map((json) => JSON.parse(json) as Stored);
      await Promise.all(stale.map((entry) => "object" in entry && store.delete(entry.object).catch(ignore)));
    },
  };
}
