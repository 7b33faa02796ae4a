import type { Site } from "./site.ts";

/**
 * `usage`: the command or the pipeline is wrong (exit code 2). `data`: a value cannot arrive intact.
 * `io`: a file, server or network failed. `task`: user code or SQL failed. `interrupted`: the run was cancelled.
 */
export type ErrorCode = "usage" | "data" | "io" | "task" | "interrupted";

export interface ErrorDetails {
  /** What the user can do about it. */
  hint?: string;
  task?: string;
  /** The place in the user's pipeline. */
  site?: Site;
  /** The 1-based row and the column of the value at fault. */
  row?: number;
  column?: string;
  cause?: unknown;
}

/** Every failure that Kirke expects. Messages read "what failed: why". Any other error from Kirke is a bug. */
export class KirkeError extends Error implements ErrorDetails {
  override readonly name = "KirkeError";
  readonly code: ErrorCode;
  declare hint?: string;
  declare task?: string;
  declare site?: Site;
  declare row?: number;
  declare column?: string;
  /** The database has rolled back the transaction in which this happened, so nothing in it can be tried again. */
  declare abortedTransaction?: boolean;

  constructor(code: ErrorCode, message: string, { cause, ...details }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, details);
  }
}

/** An error as plain data, for events, history and the queue. */
export interface ErrorReport extends Omit<ErrorDetails, "cause"> {
  code: ErrorCode | "bug";
  message: string;
  /** Set only for a bug in Kirke. */
  stack?: string;
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}

export function reportOf(error: unknown): ErrorReport {
  if (error instanceof KirkeError) {
    const { code, message, hint, task, site, row, column } = error;
    return { code, message, hint, task, site, row, column };
  }
  if (error instanceof Error && "syscall" in error) return { code: "io", message: error.message };
  return { code: "bug", message: messageOf(error), stack: error instanceof Error ? error.stack : undefined };
}

/** One error that lists several problems, so that the user can mend them in one go. */
export function combineErrors(problems: readonly KirkeError[]): KirkeError {
  if (problems.length === 1) return problems[0]!;
  const lines = problems.map(
    ({ task, message, hint }) => `- ${task ? `${task}: ` : ""}${message}${hint ? `. ${hint}` : ""}`,
  );
  return new KirkeError("usage", `${problems.length} problems:\n${lines.join("\n")}`);
}
