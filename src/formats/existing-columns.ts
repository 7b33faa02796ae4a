import { quoteName } from "../common/quote.ts";
import { shortList } from "../common/wording.ts";
import { type Ambiguity, isAmbiguous, refuseAmbiguous } from "../staging/ambiguous.ts";
import { spellingOf } from "../staging/source-text.ts";
import type { Staging } from "../staging/staging.ts";
import type { Table } from "../staging/table.ts";
import { matches } from "../types/convert.ts";
import { typeInfo } from "../types/logical.ts";
import { jsonOf } from "../types/text.ts";
import type { ExistingFile, FormatContext } from "./contract.ts";

// The types of a CSV source come from its own values alone. These functions compare them with what the target holds.

/** Whether some value of a column meets a test of its JSON text, in which a string has quotes. */
async function holds(staging: Staging, old: Table, name: string, test: (json: string) => string): Promise<boolean> {
  const column = old.columns.find((one) => one.name === name);
  return !!column && staging.exists(`(${old.sql}) where ${test(jsonOf(quoteName(name), column.type))}`);
}

const NUMBER = (json: string): string => matches(json, String.raw`-?\d.*`);
const PLAIN_NUMBER = (json: string): string => matches(json, String.raw`"-?\d+(\.\d+)?"`);
const ISO_DATE = (json: string): string => matches(json, String.raw`"\d{4}-\d\d-\d\d.*`);

/**
 * The keys of a merge that the file holds as text, and that so match by the text that the source had. The CSV field
 * `3.10` is then the key "3.10", and not "3.1" too. A local spelling counts only if the file has it as well.
 */
export async function textKeys(staging: Staging, rows: Table, key: readonly string[], old: Table): Promise<string[]> {
  const names: string[] = [];
  for (const { name, type } of rows.columns.filter((column) => key.includes(column.name))) {
    const spelling = spellingOf(rows, name);
    if (!spelling || !old.columns.some((one) => one.name === name && ["VARCHAR", "JSON"].includes(one.type))) continue;
    const has = (test: (json: string) => string): Promise<boolean> => holds(staging, old, name, test);
    const { local } = spelling;
    if (!local && !["decimal", "float"].includes(typeInfo(type).kind)) continue;
    const pattern = local ? `"(?:${local})"` : (await has(NUMBER)) ? String.raw`"-?\d*\.\d+"` : '".*';
    if (await has((json) => matches(json, pattern) + (local ? ` and not ${PLAIN_NUMBER(json)}` : ""))) names.push(name);
  }
  return names;
}

/** Whether ambiguous text can join a column as it is. A date in a key cannot start one, since a later source may settle it. */
async function takes(staging: Staging, old: Table, name: string, kind: Ambiguity, isKey: boolean): Promise<boolean> {
  if (kind === "number") return !(await holds(staging, old, name, NUMBER));
  if (await holds(staging, old, name, ISO_DATE)) return false;
  return !isKey || holds(staging, old, name, (json) => isAmbiguous(`trim(${json}, '"')`, kind));
}

/** Refuses text such as `1.500` or `04/03/2024` where it would join numbers or dates, or miss the row with its key. */
export async function checkAmbiguous(
  staging: Staging,
  rows: Table,
  key: readonly string[],
  existing: ExistingFile | undefined,
  label: string,
): Promise<void> {
  let old: Table | undefined;
  for (const column of rows.columns) {
    const kind = column.ambiguity;
    if (!kind) continue;
    const isKey = key.includes(column.name);
    let taken = existing ? existing.takesAmbiguous?.(column.name, kind, isKey) : kind === "number" || !isKey;
    if (taken === undefined) {
      old ??= await staging.stage(await existing!.table());
      taken = await takes(staging, old, column.name, kind, isKey);
    }
    if (!taken) await refuseAmbiguous(staging, rows, column, `${key.length > 0 ? "merge into" : "add to"} ${label}`);
  }
}

/** Tells of the CSV columns that went as text among numbers, in a file whose values each have their own type. */
export function noticeTextCells({ columns }: Table, existing: ExistingFile, label: string, io: FormatContext): void {
  const names = columns
    .filter((column) => column.text === "cell" && column.certainty !== "unknown" && existing.hasNumbers?.(column))
    .map(({ name }) => `"${name}"`);
  if (names.length === 0) return;
  const why = "since not all of their cells are numbers. `nulls` names words that mean NULL.";
  io.notice(`${label} has numbers in ${shortList(names)}, but the new rows have text there, ${why}`);
}
