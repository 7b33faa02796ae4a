import { setTimeout as sleep } from "node:timers/promises";
import type { Probe } from "./probes.ts";

/** A local change counts once it has stood this long, so that a file is not read while it is being written. */
const SETTLE_MS = 100;
/** However slow a look is, looking takes at most this share of the time, unless the user chose the interval. */
const LARGEST_SHARE = 0.2;

export interface WatcherOptions {
  probe: Probe;
  local: boolean;
  /** Milliseconds between looks. */
  interval?: number;
  onChange(): void;
  /** Called once for each spell in which the location cannot be reached. */
  onError(error: unknown): void;
}

/** Polls one location. */
export class Watcher {
  readonly #options: WatcherOptions;
  readonly #stop = new AbortController();
  #seen: string | undefined;
  #failing = false;
  #held = false;
  /** Counts the times that `#seen` was set anew, so that a look that began before one is not believed. */
  #marks = 0;

  constructor(options: WatcherOptions) {
    this.#options = options;
  }

  /** Undefined while the location is missing or out of reach. */
  async #look(): Promise<string | undefined> {
    const { probe, local, onError } = this.#options;
    try {
      const token = await probe(this.#stop.signal);
      this.#failing = false;
      return token;
    } catch (error) {
      if (!local && !this.#failing && !this.#stop.signal.aborted) onError(error);
      this.#failing = true;
      return undefined;
    }
  }

  /** Takes the location as it is now for unchanged. */
  async mark(): Promise<void> {
    this.hold();
    this.#seen = (await this.#look()) ?? this.#seen;
    this.#marks++;
    this.#held = false;
  }

  /** Notices nothing until `mark` or `release`. */
  hold(): void {
    this.#held = true;
    this.#marks++;
  }

  release(): void {
    this.#held = false;
  }

  async #check(): Promise<void> {
    const marks = this.#marks;
    const token = await this.#look();
    if (token === undefined || token === this.#seen) return;
    if (this.#options.local && token !== (await sleep(SETTLE_MS).then(() => this.#look()))) return;
    if (marks !== this.#marks || this.#stop.signal.aborted) return;
    this.#seen = token;
    this.#options.onChange();
  }

  async #poll(): Promise<void> {
    const { interval, local } = this.#options;
    const { signal } = this.#stop;
    for (let took = 0; !signal.aborted; ) {
      const wait = interval ?? Math.max(local ? 200 : 5000, took / LARGEST_SHARE);
      await sleep(Math.min(wait, 2 ** 31 - 1), undefined, { signal }).catch(() => {});
      const start = performance.now();
      if (!this.#held && !signal.aborted) await this.#check();
      took = performance.now() - start - SETTLE_MS;
    }
  }

  async start(): Promise<void> {
    await this.mark();
    void this.#poll();
  }

  stop(): void {
    this.#stop.abort();
  }
}
