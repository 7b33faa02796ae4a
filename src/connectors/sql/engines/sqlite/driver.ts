import type { SQLInputValue } from "node:sqlite";
import { KirkeError, messageOf } from "../../../../common/error.ts";
import { plainParam } from "../../read/params.ts";

const [BUSY, CONSTRAINT, MISMATCH] = [5, 19, 20];

const resultCode = (error: unknown): number => ((error as { errcode?: number }).errcode ?? 1) & 0xff;

export function sqliteError(cause: unknown): KirkeError {
  if (cause instanceof KirkeError) return cause;
  const code = resultCode(cause);
  const column = /constraint failed: [^,]*\.([^,]+)$/.exec(messageOf(cause))?.[1];
  const hint = code === BUSY ? "Another program is using the file. Close it, or try again." : undefined;
  return new KirkeError(
    code === CONSTRAINT || code === MISMATCH ? "data" : code === 1 || code === 25 ? "task" : "io",
    messageOf(cause),
    { column, hint, cause },
  );
}

export function guarded<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw sqliteError(error);
  }
}

export function bound(given: unknown): SQLInputValue {
  const value = plainParam(given);
  return typeof value === "boolean" || Number.isSafeInteger(value) ? BigInt(value as number) : (value as SQLInputValue);
}

export const isBusy = (error: unknown): boolean => resultCode(error) === BUSY;
