import { isIndexKey, placeLateKey, restoreKeyOrder } from "../common/key-order.ts";
import { quoteName } from "../common/quote.ts";
import { convert } from "../types/convert.ts";
import { withAmbiguity } from "./ambiguous.ts";
import { commonType } from "./common-type.ts";
import { readRows } from "./read-rows.ts";
import type { Staging } from "./staging.ts";
import { aliased, type Column, type StagedTable, stringsIf, traitsOf } from "./table.ts";
import { stageItems } from "./table-writer.ts";
import { unionByName } from "./union.ts";

const namesOf = (columns: readonly Column[]): string[] => columns.map(({ name }) => name);

/** The order that the columns would have, had one `TableWriter` taken all the items. */
function orderOf(segments: readonly StagedTable[], known: readonly string[]): string[] {
  const order: string[] = [];
  for (const names of segments.map(({ columns }) => namesOf(columns))) {
    for (const name of names.filter((one) => !order.includes(one))) {
      order.push(name);
      if (known.includes(name)) placeLateKey(order, name, names);
    }
  }
  // A segment may have been cut before the columns of a live input were known.
  const restores = known.some(isIndexKey) || segments.some(({ unordered }) => unordered);
  return restores ? restoreKeyOrder(order, known) : order;
}

async function retyped(staging: Staging, table: StagedTable, like: readonly Column[]): Promise<StagedTable> {
  const hints = new Map(like.map((column) => [column.name, column]));
  const columns: Column[] = [];
  const values: string[] = [];
  for (const column of table.columns) {
    const { name, type } = column;
    const hint = hints.get(name);
    const part = { from: `(${table.sql})`, expression: quoteName(name), type };
    const fits =
      hint &&
      (column.certainty === "unknown" ||
        (hint.certainty !== "unknown" &&
          (hint.type === type || (await commonType(staging, [part], [hint.type])) === hint.type)));
    columns.push(fits ? { name, type: hint.type, ...traitsOf(hint) } : { ...column, ...stringsIf(type) });
    values.push(convert(part.expression, type, columns.at(-1)!.type, "same").value);
  }
  return { ...table, columns, sql: `select ${aliased(values, columns)} from (${table.sql})` };
}

/** Parts of one task's rows as one table. Its columns get the types of those in `like`, where all their values fit. */
export async function joinSegments(
  staging: Staging,
  segments: readonly StagedTable[],
  like: readonly Column[],
): Promise<StagedTable> {
  const all = await unionByName(staging, segments);
  const names = [...new Set(segments.flatMap(({ columns }) => namesOf(columns)))];
  const table = { ...all, columns: orderOf(segments, namesOf(like)).map((name) => all.columns[names.indexOf(name)]!) };
  // Only the values themselves tell what those that were typed apart have in common, and how JSON spells them.
  const typedApart = ({ name, type }: Column): boolean =>
    type === "JSON" &&
    segments.some(({ columns }) => columns.some((column) => column.name === name && column.type !== "JSON"));
  async function* batches(): AsyncGenerator<unknown[]> {
    for await (const { rows } of readRows(staging, table)) yield rows;
  }
  const typed = table.columns.some(typedApart)
    ? stageItems(staging, batches(), [...table.columns.filter((column) => !typedApart(column)), ...like])
    : retyped(staging, table, like);
  return withAmbiguity(staging, await typed, like);
}
