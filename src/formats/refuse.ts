import { type ErrorDetails, KirkeError } from "../common/error.ts";
import type { FormatContext } from "./contract.ts";

/** Where a row lies in its file, and how it is written there. */
export interface RowPlace {
  file: string;
  line: number;
  raw: string;
}

export interface Fault extends RowPlace {
  reason: string;
  hint?: string;
  column?: string;
  /** The row's number among those read. */
  row?: number;
}

export function faultError({ file, line, reason, hint, column, row }: Omit<Fault, "raw">): KirkeError {
  return new KirkeError("data", `${file}, line ${line}: ${reason}`, { hint, column, row });
}

export const unreadable = (label: string, why: string, hint?: string, details?: ErrorDetails): KirkeError =>
  new KirkeError("data", `cannot read ${label}: ${why}`, { hint, ...details });

export const unmergeable = (label: string, why: string, details?: ErrorDetails): KirkeError =>
  new KirkeError("data", `cannot merge into ${label}: ${why}`, details);

/** Fails on the first of these rows, or with `onError: "skip"` sets them all aside. */
export async function refuseFaults(faults: readonly Fault[], io: FormatContext): Promise<void> {
  const [first] = faults;
  if (!first) return;
  const skip = '`onError: "skip"` sets such rows aside.';
  if (!io.reject) throw faultError({ ...first, hint: first.hint ? `${first.hint} ${skip}` : skip });
  await io.reject(faults.map(({ reason, raw, file, line, column }) => ({ reason, item: raw, file, line, column })));
}
