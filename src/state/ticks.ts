import { portablePath } from "./folder.ts";
import { applyChanges } from "./incremental.ts";
import { withStore } from "./store.ts";

const scopeOf = (file: string, task: string): string => JSON.stringify(["tick", portablePath(file), task]);

/** When a schedule was last due and fired, in milliseconds since 1970. `file` is the pipeline's path. */
export function lastTick(file: string, task: string): number | undefined {
  const sql = "select value from memory where scope = ?";
  const [row] = withStore((store) => store.all<{ value: string }>(sql, scopeOf(file, task)));
  return row && Date.parse(JSON.parse(row.value));
}

export function saveTick(file: string, task: string, dueAt: number): void {
  const value = JSON.stringify(new Date(dueAt));
  const [scope, pipeline] = [scopeOf(file, task), portablePath(file)];
  withStore((store) => applyChanges(store, [{ scope, pipeline, task, kind: "tick", label: "", value }]));
}
