import { sleep } from "../common/abort.ts";
import type { Probe } from "./probes.ts";

/** A local change counts once it has stood this long, so that a file is not read while it is being written. */
const STABLE_MS = 100;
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
class Watcher {
  readonly #options: WatcherOptions;
  readonly #stop = new AbortController();
  #seen: string | undefined;
  #failing = false;
  #held = false;
  /** A look that began before a hold may have seen the run's own writes, and is not believed. */
  #holds = 0;
  #overdue = false;
  #checking: Promise<void> | undefined;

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

  /** Notices nothing until `mark` or `release`. It settles once no look has a local file open. */
  async hold(): Promise<void> {
    this.#held = true;
    this.#holds++;
    if (this.#options.local) await this.#checking;
  }

  /** Takes the location as it is now for unchanged. */
  async mark(): Promise<void> {
    this.#seen = (await this.#look()) ?? this.#seen;
    this.#held = this.#overdue = false;
  }

  /** Makes up for a look that fell due meanwhile, so that runs that follow each other closely hide no change. */
  async release(): Promise<void> {
    this.#held = false;
    if (this.#overdue) await this.#check();
  }

  async #check(): Promise<void> {
    this.#overdue = this.#held;
    if (this.#held) return;
    const holds = this.#holds;
    const token = await this.#look();
    if (token === undefined || token === this.#seen) return;
    if (this.#options.local && token !== (await sleep(STABLE_MS).then(() => this.#look()))) return;
    this.#overdue = holds !== this.#holds;
    if (this.#overdue || token === this.#seen || this.#stop.signal.aborted) return;
    this.#seen = token;
    this.#options.onChange();
  }

  async #poll(): Promise<void> {
    const { interval, local } = this.#options;
    const { signal } = this.#stop;
    for (let took = 0; !signal.aborted; ) {
      const wait = interval ?? Math.max(local ? 200 : 5000, took / LARGEST_SHARE);
      await sleep(wait, signal).catch(() => {});
      const start = performance.now();
      if (!signal.aborted) this.#checking = this.#check();
      await this.#checking;
      took = performance.now() - start - (local ? STABLE_MS : 0);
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

/** Polls several locations, each under a key. */
export class Watchers<T> {
  protected readonly watched = new Map<string, { subject: T; watcher: Watcher }>();
  readonly #optionsOf: (subject: T) => WatcherOptions;

  constructor(optionsOf: (subject: T) => WatcherOptions) {
    this.#optionsOf = optionsOf;
  }

  /** Watches `wanted` in place of the subjects that `replaces` picks. What was watched before keeps its state. */
  async set(wanted: ReadonlyMap<string, T>, replaces: (subject: T) => boolean): Promise<void> {
    for (const [key, { subject, watcher }] of this.watched) {
      if (wanted.has(key) || !replaces(subject)) continue;
      watcher.stop();
      this.watched.delete(key);
    }
    const added = [...wanted].filter(([key]) => !this.watched.has(key));
    for (const [key, subject] of added)
      this.watched.set(key, { subject, watcher: new Watcher(this.#optionsOf(subject)) });
    await Promise.all(added.map(([key]) => this.watched.get(key)!.watcher.start()));
  }

  /** Call before a run, whose own writes must not count as changes. */
  async hold(): Promise<void> {
    await Promise.all(this.watched.values().map(({ watcher }) => watcher.hold()));
  }

  /** Call after the run. */
  async release(wasWritten: (subject: T) => boolean): Promise<void> {
    const all = this.watched.values();
    await Promise.all(all.map(({ subject, watcher }) => (wasWritten(subject) ? watcher.mark() : watcher.release())));
  }

  stop(): void {
    for (const { watcher } of this.watched.values()) watcher.stop();
  }
}
