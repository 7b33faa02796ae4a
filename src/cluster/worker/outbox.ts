import type { EventBody } from "../../runtime/events.ts";
import type { BatchProgress, Report } from "../transport/protocol.ts";

const MOST_EVENTS = 1000;

/** Sends a task's events and progress in order, one message at a time, each with all that has gathered meanwhile. */
export class Outbox {
  readonly #send: (report: Report) => Promise<unknown>;
  readonly #onFailure: (error: unknown) => void;
  readonly #events: EventBody[] = [];
  #advance: (() => Promise<BatchProgress>) | undefined;
  #sending: Promise<void> | undefined;

  constructor(send: (report: Report) => Promise<unknown>, onFailure: (error: unknown) => void) {
    this.#send = send;
    this.#onFailure = onFailure;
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
        await this.#send({
          type: "events",
          events: this.#events.splice(0, MOST_EVENTS),
          advance: make && (await make()),
        });
      } while (this.#events.length > 0 || this.#advance);
    } catch (error) {
      this.#events.length = 0;
      this.#onFailure(error);
    }
    this.#sending = undefined;
  }

  async flush(): Promise<void> {
    await this.#sending;
  }
}
