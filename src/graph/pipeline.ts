import type { Task } from "./task.ts";

/** One of the user's modules, as it ran. */
export interface ModuleSource {
  /** The JavaScript after type stripping, which the positions in `Task.frames` refer to. */
  code: string;
  /** What each import specifier resolved to: a key of `Pipeline.sources`, or for a package `name@version`. */
  imports: Record<string, string>;
  /** In an EDN or YAML pipeline: the part of the file that is not one task's own logic. */
  shared?: string;
}

/** What a loader makes of a TypeScript, EDN or YAML file. */
export interface Pipeline {
  /** The entry file's absolute path. Without one (`run()`, `kirke copy`) a run leaves no history or checkpoints. */
  file?: string;
  /** What its state is filed under, if it has no file. */
  name?: string;
  /** Tasks, and records or arrays of tasks, by name. Anything else is ignored. */
  exports: Readonly<Record<string, unknown>>;
  /** Every effect that was defined during loading: see `collectEffects`. */
  effects?: readonly Task<unknown>[];
  /** The user's own modules by URL, from which `--resume` tells which tasks an edit touches. */
  sources?: Readonly<Record<string, ModuleSource>>;
  /** The user's modules that functions have imported since, each with its modification time when it was read. */
  lateModules?(): Record<string, number>;
  /** Further names that `--only` takes, each for a set of tasks: the graphs of an EDN or YAML file. */
  groups?: Readonly<Record<string, readonly Task<unknown>[]>>;
  /** What `kirke check` should warn about. */
  warnings?: readonly string[];
}
