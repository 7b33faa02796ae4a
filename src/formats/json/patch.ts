import { stringifyJson } from "../../common/json.ts";
import { readColumns } from "../../staging/read-rows.ts";
import { recordJson } from "../../staging/row-json.ts";
import type { Table } from "../../staging/table.ts";
import type { FormatContext } from "../contract.ts";
import type { Placement, Updates } from "../merge.ts";
import { parseItem } from "./items.ts";
import { memberSpans } from "./source.ts";

const plain = (json: string): string => stringifyJson(parseItem(json).value);

/** An object's text with the members of another. What has the same value already stays as it is written. */
function updated(old: string, given: string, key: readonly string[]): string {
  if (!old.startsWith("{") || !given.startsWith("{")) return old;
  const own = memberSpans(old);
  const end = old.slice(0, old.lastIndexOf("}")).trimEnd().length;
  const space = /^\{(\s*)/.exec(old)![1]!;
  const edits: { start: number; end: number; text: string }[] = [];
  let added = "";
  for (const [name, { text }] of memberSpans(given)) {
    const member = own.get(name);
    if (!member) added += `,${space}${JSON.stringify(name)}:${space && " "}${text}`;
    else if (!key.includes(name) && plain(member.text) !== plain(text)) edits.push({ ...member, text });
  }
  return [{ start: end, end, text: added }, ...edits.sort((a, b) => b.start - a.start)].reduce(
    (json, edit) => json.slice(0, edit.start) + edit.text + json.slice(edit.end),
    old,
  );
}

async function* editsOf(
  rows: Table,
  placement: Placement,
  io: FormatContext,
): AsyncGenerator<[row: number | null, text: string]> {
  const texts = {
    columns: [{ name: "text", type: "VARCHAR" }],
    sql: `select ${recordJson(rows)} as text from (${rows.sql})`,
  };
  for await (const { columns, count } of readColumns(io.staging, placement.place(texts)))
    for (let at = 0; at < count; at++) yield [columns[1]![at] as number | null, columns[0]![at] as string];
}

/** A file's items with the new rows in their places, as JSON texts in batches. */
export async function* patchedItems(
  items: AsyncIterable<string[]> | Iterable<string[]>,
  rows: Table,
  placement: Placement,
  updates: Updates,
  io: FormatContext,
): AsyncGenerator<string[]> {
  const edits = editsOf(rows, placement, io);
  try {
    let { value: edit } = await edits.next();
    let row = 0;
    for await (const batch of items) {
      for (const [at, old] of batch.entries()) {
        if (++row !== edit?.[0]) continue;
        batch[at] = updated(old, edit[1], placement.key);
        if (batch[at] !== old) updates.add(() => parseItem(batch[at]!).value);
        edit = (await edits.next()).value;
      }
      yield batch;
    }
    const added: string[] = edit ? [edit[1]] : [];
    for await (const [, text] of edits) if (added.push(text) === 2048) yield added.splice(0);
    yield added;
  } finally {
    await edits.return(undefined);
  }
}
