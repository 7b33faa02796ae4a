import { quoteName, quoteText } from "../staging/quote.ts";
import type { Staging } from "../staging/staging.ts";
import type { Table } from "../staging/table.ts";
import { jsonOf } from "../staging/text.ts";
import { type Ambiguity, ambiguityOf, isAmbiguous, refuseAmbiguous } from "../types/ambiguous.ts";
import { typeInfo } from "../types/logical.ts";
import { spellingsFor } from "./csv/spellings.ts";
import type { ExistingFile } from "./format.ts";

// The types of a CSV source come from its own values alone. These functions compare them with what the target holds.

/** Whether some value of a column meets a test of its JSON text, in which a string has quotes. */
async function holds(staging: Staging, old: Table, name: string, test: (json: string) => string): Promise<boolean> {
  const column = old.columns.find((one) => one.name === name);
  if (!column) return false;
  const json = jsonOf(quoteName(name), column.type);
  return (await staging.texts(`select 'found' from (${old.sql}) where ${test(json)} limit 1`)).length > 0;
}

const matching =
  (pattern: string) =>
  (json: string): string =>
    `regexp_full_match(${json}, ${quoteText(pattern)})`;

const NUMBER = matching(String.raw`-?\d.*`);
const ISO_DATE = matching(String.raw`"\d{4}-\d\d-\d\d.*`);

/** Whether a column has text such as `3,10`. */
export const holdsDecimalCommas = (staging: Staging, old: Table, name: string): Promise<boolean> =>
  holds(staging, old, name, matching(String.raw`"[-\d.]+,[\d,.]+"`));

/**
 * The rows of a merge, with the source's own text in each key that the file holds as text. The CSV field `3.10` is then
 * the key "3.10", and not "3.1" too. `rows` is `source`, staged.
 */
export async function withTextKeys(
  staging: Staging,
  source: Table,
  rows: Table,
  key: readonly string[],
  old: Table,
): Promise<Table> {
  if (!source.asWritten) return rows;
  const [names, local]: [string[], string[]] = [[], []];
  for (const { name, type } of rows.columns.filter((column) => key.includes(column.name))) {
    if (!old.columns.some((one) => one.name === name && ["VARCHAR", "JSON"].includes(one.type))) continue;
    const has = (test: (json: string) => string): Promise<boolean> => holds(staging, old, name, test);
    const { kind } = typeInfo(type);
    if (kind === "date" || kind === "timestamp") {
      const dates = spellingsFor({}).filter((spelling) => spelling.kind === "date" && spelling.plain);
      if (await has(matching(`"(?:${dates.map(({ pattern }) => pattern).join("|")})"`))) local.push(name);
    } else if (kind === "decimal" || kind === "float") {
      if (await holdsDecimalCommas(staging, old, name)) local.push(name);
      else if (await has(matching((await has(NUMBER)) ? String.raw`"-?\d*\.\d+"` : '".*'))) names.push(name);
    }
  }
  return names.length + local.length > 0 ? staging.stage(await source.asWritten([...names, ...local], local)) : rows;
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
    const kind = ambiguityOf(column);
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
