import { statePath } from "../../state/folder.ts";
import type { IncrementalState, MemoryEntry } from "../../state/incremental.ts";

const TEST_CODE =
  /\.(test|spec)\.[cm]?[jt]sx?\b|[\\/]__tests__[\\/]|node:internal\/test_runner|node_modules[\\/](@vitest|vitest|jest-circus|mocha|ava)[\\/]/;

const memories = new Map<string, Map<string, MemoryEntry[]>>();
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
export function testMemory(): IncrementalState | undefined {
  testing ||= isCalledByTest();
  if (!testing) return undefined;
  const scopes = memories.get(statePath()) ?? new Map<string, MemoryEntry[]>();
  memories.set(statePath(), scopes);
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
