import type { Data } from "./data.ts";

/** One program in a race. */
export interface Runner {
  name: string;
  /** A program with its arguments, or a line for `sh`. It runs in the work folder. */
  command: readonly string[] | string;
  /** Puts things back as they were. It is not timed. */
  before?(): unknown;
  /** Throws unless the run did its job. */
  check(stdout: string): unknown;
}

/** Kirke must be `faster` times as fast as the peer, or take `within` times its time. */
export interface Peer extends Runner {
  faster?: number;
  within?: number;
}

export interface Race {
  kirke: Omit<Runner, "name">;
  peers?: Peer[];
  env?: Record<string, string>;
  stop?(): unknown;
}

export interface Job {
  name: string;
  /** The programs that it needs on PATH. */
  needs?: readonly string[];
  /** Set if it brings its own input, and so runs once whatever shapes and sizes are asked for. */
  fixed?: boolean;
  prepare(data: Data): Race | Promise<Race>;
}
