import { statePath } from "../../state/folder.ts";
import type { IncrementalState, StateEntry } from "../../state/incremental.ts";

const TEST_CODE =
  /\.(test|spec)\.[cm]?[jt]sx?\b|[\\/]__tests__[\\/]|node:internal\/test_runner|node_modules[\\/](@vitest|vitest|jest-circus|mocha|ava)[\\/]/;

const byFolder = new Map<string, Map<string, StateEntry[]>>();
let testing = false;

/** Says that this process runs tests. */
export function beginTests(): void {
  testing = true;
}

/** A variable such as NODE_ENV is not asked: a deployment can have it too, and would then lose its cursors. */
function isCalledByTest(): boolean {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 100;
  const { stack = "" } = new Error();
  Error.stackTraceLimit = stackTraceLimit;
  return TEST_CODE.test(stack);
}

/** In a test: cursors, `once` keys and `ctx.state` that start empty and end with the process. Otherwise undefined. */
export function testState(): IncrementalState | undefined {
  testing ||= isCalledByTest();
  if (!testing) return undefined;
  const scopes = byFolder.get(statePath()) ?? new Map<string, StateEntry[]>();
  byFolder.set(statePath(), scopes);
  return {
    load: async (scope) => scopes.get(scope) ?? [],
    loadTaskState: async (pipeline) =>
      [...scopes.values()]
        .flat()
        .filter((entry) => entry.pipeline === pipeline && ["state", "lastRun"].includes(entry.kind)),
    async apply(changes) {
      for (const { adds, ...entry } of changes)
        scopes.set(entry.scope, [...((adds && scopes.get(entry.scope)) || []), entry]);
    },
  };
}
