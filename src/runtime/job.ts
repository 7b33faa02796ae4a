import { combineErrors } from "../common/error.ts";
import { isIndexKey } from "../common/key-order.ts";
import { isPlainObject, replaceTasks, tasksIn } from "../graph/nested-tasks.ts";
import { problemsOf } from "../graph/option-checks.ts";
import { Task } from "../graph/task.ts";
import type { TaskOptions } from "../graph/task-options.ts";
import type { Step } from "../planner/step.ts";
import type { Database } from "../staging/database.ts";
import { Staging } from "../staging/staging.ts";
import { type Column, type StagedTable, type Table, withAgreedOrigins } from "../staging/table.ts";
import { type Result, resultOfValue, userValue } from "./result.ts";
import type { Channel } from "./scheduler/channel.ts";
import type { SharedSnapshot } from "./scheduler/shared-snapshot.ts";
import type { TaskContext } from "./task-context.ts";
import { schemaColumns } from "./validation/schema.ts";

/** A task that is ready to run, with its inputs. */
export interface Job {
  readonly context: TaskContext;
  /** By task. An input that is not a task is here, under itself, once a trigger or a payload has replaced it. */
  readonly results: Map<unknown, Result>;
  /** `ctx.payload`. */
  readonly payload?: unknown;
  /** Another task or a trigger started it. */
  readonly called?: boolean;
  /** The routes that the planner has chosen for it. */
  readonly step: Step;
  /** For a read that shares its snapshot with others. */
  readonly snapshot?: SharedSnapshot;
  /** Whether a task's rows come of an incremental read. */
  fedIncrementally(task: unknown): boolean;
  /** For an `each` whose producer still runs: its items, and its result once it has ended. */
  readonly feed?: { channel: Channel; result(): Promise<Result> };
  /** The consumers that take this task's items as they come. */
  readonly outlets?: readonly Channel[];
  /** Where an `each` gets only some of its items: those, the number before them, and once it has run whether its function returned anything. */
  readonly share?: { input: Result; offset: number; returns?: boolean };
  /** Reads one table of a whole-database copy elsewhere, from the snapshot that the copy has exported. */
  readonly fetchTable?: (table: string, snapshot: string) => Promise<Table>;
  /** For an `each`: its input less the columns that its function cannot see. */
  readonly items?: StagedTable;
  /** Runs another task on this one's behalf. A `payload` stands in for its main input. */
  call(task: Task<unknown>, payload?: { value: unknown }, given?: ReadonlyMap<Task<unknown>, Result>): Promise<Result>;
  /** Wraps a wait for another task. */
  waiting<T>(other: Promise<T>): Promise<T>;
}

/** A value with each task in it replaced by its result. */
export function resolved({ results, context }: Job, value: unknown): unknown {
  return replaceTasks(value, (task) => userValue(results.get(task)!, context.staging));
}

/** The result for one of a task's inputs, which is a task or a value with tasks inside. */
export function inputResult(job: Job, input: unknown): Result {
  return job.results.get(input) ?? resultOfValue(resolved(job, input));
}

/** The tables of `write({ users, orders }, …)`. */
export function namedTables(input: unknown): Record<string, unknown> | undefined {
  const members = isPlainObject(input) ? Object.values(input) : [];
  const tables =
    members.length > 0 &&
    members.every((member) => member instanceof Task || Array.isArray(member)) &&
    members.some((member) => member instanceof Task);
  return tables ? (input as Record<string, unknown>) : undefined;
}

/** Counts a table that a task's own code has read among its inputs, if its objects cannot keep the order of its columns. */
export function noteColumns({ context }: Job, columns: readonly Column[]): void {
  if (!columns.some(({ name }) => isIndexKey(name))) return;
  for (const column of columns) context.columnsRead.set(column.name, column);
}

/** The columns of a job's input tables. A column that comes back under one of these names keeps its type. */
export function inputColumns({ results, context }: Job): Column[] {
  const given = [...results.values()]
    .reverse()
    .flatMap((result) =>
      result.kind === "table" ? result.table.columns : result.kind === "value" ? (result.like ?? []) : [],
    );
  const columns = [...context.columnsRead.values(), ...given];
  // The columns of an `each` come of its items before any other input.
  return context.node.task.spec.kind === "each" ? columns : withAgreedOrigins(columns);
}

/** The columns whose types the rows that a job's function gives are to keep. */
export const expectedColumns = (job: Job): Column[] => [
  ...inputColumns(job),
  ...schemaColumns(job.context.options.schema),
];

/** A task's options with the tasks among them replaced by their results, and checked again. */
export function resolvedOptions(task: Task<unknown>, results: Job["results"], database: Database): TaskOptions {
  const { after, triggers, ...options } = task.options;
  if (tasksIn(options).length === 0) return task.options;
  const staging = new Staging(database);
  const given = replaceTasks(options, (option) => userValue(results.get(option)!, staging)) as TaskOptions;
  const problems = problemsOf(task, given);
  if (problems.length > 0) throw combineErrors(problems);
  return { ...given, after, triggers };
}
