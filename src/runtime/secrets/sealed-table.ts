import { quoteName } from "../../common/quote.ts";
import type { Staging } from "../../staging/staging.ts";
import { metadataOf, type StagedTable, selectList, storedColumns, type Table } from "../../staging/table.ts";
import { saveTable, type TableOutline } from "../../staging/table-file.ts";
import { valueKind } from "../../types/logical.ts";
import { textOf } from "../../types/text.ts";
import type { Replacement } from "../tasks/converter.ts";
import { markerOf, secretFor } from "./markers.ts";

/** A query of one text for each row, with all that could hold a secret. Undefined if nothing could. */
export function rowTexts({ columns, sql }: Table): string | undefined {
  const texts = columns
    .filter(({ type }) => !["number", "boolean"].includes(valueKind(type)))
    .map(({ name, type }) => textOf(quoteName(name), type));
  return texts.length > 0 ? `select concat_ws(chr(0), ${texts.join(", ")}) as text from (${sql})` : undefined;
}

/** Those of these secrets that are in the table, the longest first. */
export async function secretsInTable(staging: Staging, table: Table, secrets: readonly string[]): Promise<string[]> {
  const texts = secrets.length > 0 && rowTexts(table);
  if (!texts) return [];
  const tests = secrets.map((secret) => `cast(bool_or(contains(text, ${staging.bind(secret)})) as VARCHAR)`);
  const [found = []] = await staging.texts(`select ${tests.join(", ")} from (${texts})`);
  return secrets.filter((_, at) => found[at] === "true").sort((a, b) => b.length - a.length);
}

async function replaced(staging: Staging, table: Table, changes: readonly Replacement[]): Promise<Table> {
  const { replacedTable } = await import("../tasks/converter.ts");
  const [columns, { sql }] = [storedColumns(table), table];
  let changed: Table = { columns: columns.map(({ name, type }) => ({ name, type })), sql };
  for (const change of changes) changed = await replacedTable(staging, changed, change);
  const list = selectList(columns, (reference, { type }) => `cast(${reference} as ${type})`);
  return { ...metadataOf(table), sql: `select ${list} from (${changed.sql})` };
}

/** As `saveTable`, with a marker in the place of each of these secrets. */
export async function saveSealed(
  staging: Staging,
  table: Table,
  secrets: readonly string[],
  path: string,
): Promise<TableOutline & { markers?: string[] }> {
  const changes = (await secretsInTable(staging, table, secrets)).map((from) => ({ from, to: markerOf(from) }));
  if (changes.length === 0) return saveTable(staging, table, path);
  const outline = await saveTable(staging, await replaced(staging, table, changes), path);
  return { ...outline, markers: changes.map(({ to }) => to) };
}

export const canUnseal = (markers: readonly string[] = []): boolean => markers.every((marker) => secretFor(marker));

/** The table that `saveSealed` was given. Ask `canUnseal` first. */
export async function unsealTable(
  staging: Staging,
  table: StagedTable,
  markers: readonly string[],
): Promise<StagedTable> {
  const changes = markers.toReversed().map((from) => ({ from, to: secretFor(from)! }));
  return staging.stage(await replaced(staging, table, changes));
}
