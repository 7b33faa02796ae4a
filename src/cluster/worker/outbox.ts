import type { EventBody } from "../../runtime/events.ts";
import type { BatchProgress, Report } from "../transport/protocol.ts";

const MOST_EVENTS = 1000;

/** A worker's hold on one job. */
export interface Lease {
  /** Aborting it stops the task. */
  controller: AbortController;
  /** Throws, and aborts, once the job is another worker's or its coordinator has gone. */
  ask<T>(report: Report): Promise<T>;
  /** Renews BullMQ's lock on the job. Throws, and aborts, if it has run out. */
  renew(): Promise<void>;
}

/** Sends a task's events and progress in order, one message at a time, each with all that has gathered meanwhile. */
export class Outbox {
  readonly #lease: Lease;
  readonly #events: EventBody[] = [];
  #advance: (() => Promise<BatchProgress>) | undefined;
  #sending: Promise<void> | undefined;

  constructor(lease: Lease) {
    this.#lease = lease;
  }

  add(event: EventBody): void {
    this.#events.push(event);
    this.#sending ??= this.#drain();
  }

  /** Takes the place of one that is not yet sent. */
  advance(make: () => Promise<BatchProgress>): void {
    this.#advance = make;
    this.#sending ??= this.#drain();
  }

  async #drain(): Promise<void> {
    try {
      do {
        const make = this.#advance;
        this.#advance = undefined;
        const events = this.#events.splice(0, MOST_EVENTS);
        await this.#lease.ask({ type: "events", events, advance: make && (await make()) });
      } while (this.#events.length > 0 || this.#advance);
    } catch (error) {
      this.#events.length = 0;
      this.#lease.controller.abort(error);
    }
    this.#sending = undefined;
  }

  async flush(): Promise<void> {
    await this.#sending;
  }
}
