import { portablePath } from "./folder.ts";
import { applyChanges } from "./incremental.ts";
import { withStore } from "./store.ts";

const scopeOf = (file: string, task: string): string => JSON.stringify(["tick", portablePath(file), task]);

/** When a schedule was last due and fired, in milliseconds since 1970. `file` is the pipeline's path. */
export function lastTick(file: string, task: string): number | undefined {
  const [row] = withStore((store) =>
    store.all<{ value: string }>("select value from memory where scope = ?", scopeOf(file, task)),
  );
  return row && Date.parse(JSON.parse(row.value));
}

export function saveTick(file: string, task: string, dueAt: number): void {
  const value = JSON.stringify(new Date(dueAt));
  withStore((store) =>
    applyChanges(store, [
      { scope: scopeOf(file, task), pipeline: portablePath(file), task, kind: "tick", label: "", value },
    ]),
  );
}
