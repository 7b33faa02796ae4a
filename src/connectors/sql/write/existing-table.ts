import { quoteName, quoteText } from "../../../staging/quote.ts";
import { asWritten, spellingOf } from "../../../staging/source-text.ts";
import type { Table } from "../../../staging/table.ts";
import type { ColumnDef } from "../schema/model.ts";
import { named } from "../schema/names.ts";
import { conversionsFor } from "./convert-option.ts";
import { loadRows } from "./load-rows.ts";
import { matchColumns } from "./schema-change.ts";
import { keyColumns, type TableWrite } from "./table-write.ts";

/** Whether a text column has a value in a local spelling, such as `25/03/2024` or `3,10`, that is no plain numeral. */
async function hasSpelling({ session, def }: TableWrite, { name }: ColumnDef, pattern: string): Promise<boolean> {
  const { bulk, dialect, io } = session;
  if (!named(def!.columns, name)) return false;
  const stored = await bulk.read({ query: `select ${dialect.quote(name)} as v from ${def!.sql}`, params: [] });
  const spelled = `regexp_full_match(v::VARCHAR, ${quoteText(pattern)}) and try_cast(v as DOUBLE) is null`;
  const { sql } = await io.staging.stage(stored);
  return (await io.staging.texts(`select 'yes' from (${sql}) where ${spelled} limit 1`)).length > 0;
}

/**
 * A text column gets a file's own text, so that `1.1` does not become `1.10`. A local spelling becomes the usual one,
 * unless that would make a key miss its row.
 */
async function withSourceText(write: TableWrite, rows: Table): Promise<Table> {
  if (!rows.spellings?.length) return rows;
  const conversions = conversionsFor(write, rows.columns);
  const names: string[] = [];
  for (const { column, target } of matchColumns(write, rows.columns).matched) {
    const [spelling, { type }] = [spellingOf(rows, column.name), target];
    if (!spelling || type.holds !== "VARCHAR" || type.numeral || conversions.has(column.name)) continue;
    if (write.session.types.fit(quoteName(column.name), column, type).type !== "VARCHAR") continue;
    const isKey = write.mode.keyed && keyColumns(write, rows.columns).includes(column);
    if (!spelling.local || (isKey && (await hasSpelling(write, target, spelling.local)))) names.push(column.name);
  }
  return asWritten(rows, names);
}

/** Loads rows into a table that was there before. It gives the identity columns that they filled, with the source's next id. */
export async function writeExistingTable(write: TableWrite): Promise<ColumnDef[]> {
  const { session, input } = write;
  const table = write.def!;
  const { diff } = await loadRows(write, {
    prepare: (rows) => withSourceText(write, rows),
    place: async (columns) => ({ table, diff: matchColumns(write, columns) }),
  });
  const targets = diff.matched.map(({ target }) => target);
  for (const { name } of targets.filter(({ generated }) => generated))
    session.io.notice(`"${table.name}" computes "${name}" itself, so the rows' values for it were not used`);
  return targets.flatMap((column) => {
    if (!column.identity || column.generated) return [];
    const next = named(input.like?.columns ?? [], column.name)?.identity?.next;
    return { ...column, identity: { ...column.identity, next } };
  });
}
