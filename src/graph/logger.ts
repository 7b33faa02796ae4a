import { inspect } from "node:util";
import { stringifyJson } from "../common/json.ts";
import type { Rows } from "./context.ts";
import { defineTrigger, type Trigger } from "./trigger.ts";

export interface LoggerOptions {
  label?: string;
  /** How many rows to show. The default is 5. */
  rows?: number;
  wait?: boolean;
  payload?: unknown;
}

const isRows = (value: unknown): value is Rows<unknown> =>
  Symbol.asyncIterator in Object(value) && "count" in Object(value);

function asText(value: unknown): string {
  try {
    return stringifyJson(value);
  } catch {
    return inspect(value);
  }
}

/** A trigger that logs a value, or the count of rows and the first of them. It does not wait by default. */
export function logger({ label, rows = 5, wait, payload }: LoggerOptions = {}): Trigger {
  const prefix = label ? `${label}: ` : "";
  return defineTrigger<unknown>({
    wait,
    payload,
    async run(seen, { log }) {
      if (!isRows(seen) && !Array.isArray(seen)) return log(prefix + asText(seen));
      const count = isRows(seen) ? seen.count : seen.length;
      log(`${prefix}${count} ${count === 1 ? "row" : "rows"}`);
      let shown = 0;
      for await (const row of seen) {
        if (shown++ >= rows) break;
        log(asText(row));
      }
    },
  });
}
