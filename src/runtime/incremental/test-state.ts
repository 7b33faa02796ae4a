import { statePath } from "../../state/folder.ts";
import { type IncrementalState, localState } from "../../state/incremental.ts";
import { Store } from "../../state/store.ts";

const TEST_CODE =
  /\.(test|spec)\.[cm]?[jt]sx?\b|[\\/]__tests__[\\/]|node:internal\/test_runner|node_modules[\\/](@vitest|vitest|jest-circus|mocha|ava)[\\/]/;

const byFolder = new Map<string, IncrementalState>();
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
  if (!byFolder.has(statePath())) byFolder.set(statePath(), localState(new Store(":memory:")));
  return byFolder.get(statePath());
}
