import type { Executor } from "../../runtime/executor.ts";
import { clusterState } from "../incremental-state.ts";
import { openObjectStore } from "../transport/object-store.ts";
import { connectRedis, patience } from "../transport/redis.ts";
import { clusterRun } from "./cluster-run.ts";
import { Dispatcher } from "./dispatcher.ts";
import { claimTick, takeTurn } from "./schedule-sharing.ts";

/** The values of `--queue` and `--store`. */
export interface ClusterAddress {
  queue: string;
  store: string;
}

/** Gives an executor that hands tasks to the workers of a cluster. */
export async function connectCluster(address: ClusterAddress): Promise<Executor> {
  const store = await openObjectStore(address.store);
  const redis = await connectRedis(address.queue, patience());
  const dispatcher = new Dispatcher(redis);
  await dispatcher.start();
  let serves = false;
  return {
    state: clusterState(redis, store),
    claimTick(key, dueAt) {
      serves = true;
      return claimTick(redis, key, dueAt);
    },
    async open(opening) {
      // Two ticks that overlapped would both read from the same cursor.
      const release = serves ? await takeTurn(redis, address.queue, opening.run.pipeline, opening.signal) : undefined;
      const { perform, end } = clusterRun(opening, dispatcher, store);
      return { perform, end: (succeeded) => end(succeeded).finally(release) };
    },
    async close() {
      await dispatcher.close();
      redis.disconnect();
    },
  };
}
