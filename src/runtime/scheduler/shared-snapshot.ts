import type { Connector, ConnectorContext, ReadRequest } from "../../connectors/connector.ts";
import type { Location } from "../../connectors/location.ts";
import type { Table } from "../../staging/table.ts";

interface Request {
  options: ReadRequest;
  io: ConnectorContext;
  location: Location;
  connector: Connector;
  outcome: PromiseWithResolvers<Table>;
}

/** Gathers the reads of one snapshot. Once each has asked for its rows or has ended, one session serves them all. */
export class SharedSnapshot {
  /** The tasks that have yet to ask. */
  readonly #awaited: Set<string>;
  readonly #requests = new Map<string, Request>();

  constructor(tasks: readonly string[]) {
    this.#awaited = new Set(tasks);
  }

  /** `waiting` wraps the wait for the others. */
  read(task: string, request: Omit<Request, "outcome">, waiting: <T>(other: Promise<T>) => Promise<T>): Promise<Table> {
    const outcome = Promise.withResolvers<Table>();
    this.#requests.set(task, { ...request, outcome });
    this.leave(task);
    return this.#awaited.size > 0 ? waiting(outcome.promise) : outcome.promise;
  }

  /** The others need not wait for this task any longer. */
  leave(task: string): void {
    this.#awaited.delete(task);
    if (this.#awaited.size === 0 && this.#requests.size > 0) void this.#readAll();
  }

  async #readAll(): Promise<void> {
    const requests = [...this.#requests];
    this.#requests.clear();
    const { connector, location } = requests[0]![1];
    let atFault: string | undefined;
    const reads = requests.map(([task, { options, io }]) => {
      const fail = (error: unknown): unknown => {
        atFault ??= task;
        return error;
      };
      return { options, io, fail };
    });
    try {
      const tables = await connector.readTogether!(location, reads);
      for (const [at, [, { outcome }]] of requests.entries()) outcome.resolve(tables[at]!);
    } catch (error) {
      // The read at fault may be tried again. The others wait for that, since all need the same new snapshot.
      for (const [task, request] of requests) {
        if (task !== (atFault ?? task)) this.#requests.set(task, request);
        else {
          this.#awaited.add(task);
          request.outcome.reject(error);
        }
      }
    }
  }
}
