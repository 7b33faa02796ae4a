import { quoteName } from "../../../common/quote.ts";
import { asWritten, spellingOf } from "../../../staging/source-text.ts";
import type { Table } from "../../../staging/table.ts";
import type { ColumnDef } from "../schema/model.ts";
import { named } from "../schema/names.ts";
import { conversionsFor } from "./convert-option.ts";
import { loadRows } from "./load-rows.ts";
import { matchColumns } from "./schema-change.ts";
import { keyColumns, reportDone, type TableWrite } from "./table-write.ts";

/** Whether a text key is in a local spelling, such as `25/03/2024` or `3,10`, going by the table's first keys. */
async function hasSpelling({ session, def }: TableWrite, { name }: ColumnDef, pattern: string): Promise<boolean> {
  if (!named(def!.columns, name)) return false;
  const [column, local] = [session.dialect.quote(name), new RegExp(`^(?:${pattern})$`)];
  const keys = await session.driver.texts(
    `select ${column} from ${def!.sql} where ${column} is not null order by 1 limit 10000`,
  );
  return keys.some(([key]) => local.test(key!) && Number.isNaN(Number(key)));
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
  const { skipped, written, triggers } = write;
  if (skipped > 0)
    session.io.notice(
      `a trigger kept ${skipped} of ${written.rows + skipped} rows out of "${table.name}", or stored them itself, and the counts leave those out. The table has ${triggers?.join(", ")}`,
    );
  reportDone(write);
  return targets.flatMap((column) => {
    if (!column.identity || column.generated) return [];
    const next = named(input.like?.columns ?? [], column.name)?.identity?.next;
    return { ...column, identity: { ...column.identity, next } };
  });
}
