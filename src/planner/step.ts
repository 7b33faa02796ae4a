import type { TaskKind } from "../graph/task.ts";
import type { SourceTextUse } from "../staging/source-text.ts";

/** One of the planner's decisions. */
export interface Decision<T> {
  take: T;
  why: string;
  /** What must also hold, and is known only during the run. If it does not hold, the task takes the plainest route. */
  when?: string;
}

/** How one task runs. A decision that does not apply to its kind is absent. No decision may change a result. */
export interface Step {
  task: string;
  kind: TaskKind;
  /** `given`: a param, or a task that a value stands in for. `kept`: its result comes from a checkpoint. */
  action: "run" | "given" | "kept";
  /** The tasks whose results it uses. */
  needs: string[];
  /** The tasks that it only waits for: those of its `after`, and those that the planner has added. */
  after: { task: string; why: string }[];
  /** Whether an `each` takes its items while their producer still runs. */
  items?: Decision<"live" | "staged">;
  /** Whether the columns that the function of an `each` cannot see stay in DuckDB. */
  prune?: Decision<boolean>;
  /** Whether the rows of a read, a query or a copy are stored first, or computed inside their one consumer. */
  rows?: Decision<"staged" | "inline">;
  /** What a read keeps of how its source wrote the rows, besides their values. */
  text?: Decision<SourceTextUse>;
  /** `direct`: from database to database. `file`: the database loads a file as it is. `any`: whichever applies. */
  bulk?: Decision<"direct" | "file" | "any" | "none">;
  /** The reads, this one among them, that see one snapshot of their database. */
  snapshot?: Decision<string[]>;
  /**
   * `split`: workers take batches of the items. `tables on workers`: they read the tables of a copy, while the
   * coordinator holds its snapshot and its transaction. Without a cluster, the coordinator is the only process.
   */
  place?: Decision<"coordinator" | "worker" | "split" | "tables on workers">;
}

/** How a run goes, as plain JSON. It holds no location and no value, and so no secret. */
export interface Plan {
  steps: Step[];
}
