import { isDeepStrictEqual } from "node:util";
import { isMap, isNode, isScalar, isSeq, type Node, type YAMLMap } from "yaml";
import { KirkeError } from "../../common/error.ts";
import type { Row } from "../../graph/context.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import { readColumns } from "../../staging/read-rows.ts";
import type { Table } from "../../staging/table.ts";
import type { FormatContext } from "../contract.ts";
import type { Placement, Updates } from "../merge.ts";
import { ownRows } from "../own-keys.ts";
import { type Parsed, parseYaml } from "./parse.ts";
import { toFlowYaml, toYaml, toYamlDocuments } from "./print.ts";

// A file is changed as text, so that its comments, anchors, tags and layout stay.

interface Edit {
  start: number;
  end: number;
  text: string;
}

const columnOf = (text: string, offset: number): number => offset - text.lastIndexOf("\n", offset - 1) - 1;
const indented = (yaml: string, width: number): string => yaml.replace(/^(?=.)/gm, " ".repeat(width));
/** Where a node's last visible character ends. */
const endOf = (text: string, node: Node): number => {
  let end = node.range![1];
  while (/\s/.test(text[end - 1] ?? "")) end--;
  return end;
};

/** Adds lines after the one on which a block ends. */
function linesAfter(text: string, node: Node, lines: string): Edit {
  const end = text.indexOf("\n", endOf(text, node)) + 1;
  return { start: end, end, text: indented(lines, columnOf(text, node.range![0])) };
}

/** Adds to a collection in brackets or braces. */
function intoFlow(text: string, node: Node & { items: unknown[] }, flow: string): Edit {
  const last = node.items.at(-1) as Node | { key: Node; value: Node | null } | undefined;
  const end = !last ? node.range![0] + 1 : endOf(text, isNode(last) ? last : (last.value ?? last.key));
  return { start: end, end, text: (last ? ", " : "") + flow.slice(1, -1).trim() };
}

function changesTo(text: string, node: YAMLMap, changed: [string, unknown][]): Edit[] {
  const edits: Edit[] = [];
  const added: [string, unknown][] = [];
  for (const [name, value] of changed) {
    const pair = node.items.find(({ key }) => isScalar(key) && String(key.value) === name);
    if (!pair) added.push([name, value]);
    else {
      const [key, old] = [pair.key as Node, pair.value as Node | null];
      edits.push({ start: key.range![1], end: endOf(text, old ?? key), text: `: ${toFlowYaml(value)}` });
    }
  }
  const more = Object.fromEntries(added);
  if (added.length > 0)
    edits.push(node.flow ? intoFlow(text, node, toFlowYaml(more)) : linesAfter(text, node, toYaml(more)));
  return edits;
}

/** Adds rows in the form that the file has: items of its last list, or a document each. */
function addition({ text, last }: Parsed, rows: unknown[]): Edit {
  const end = text.length;
  if (!last) return { start: end, end, text: toYaml(rows) };
  if (isSeq(last) && last.flow && last.items.length === 0 && columnOf(text, last.range![0]) === 0)
    return { start: last.range![0], end: last.range![1], text: toYaml(rows).trimEnd() };
  if (isSeq(last) && last.flow) return intoFlow(text, last, toFlowYaml(rows));
  if (isSeq(last) && !/^(---|\.\.\.)/m.test(text.slice(last.range![1])))
    return { start: end, end, text: indented(toYaml(rows), columnOf(text, last.range![0])) };
  if (isSeq(last)) return linesAfter(text, last, toYaml(rows));
  const documents = toYamlDocuments(rows);
  return { start: end, end, text: /(^|\n)---\s*$/.test(text) ? documents.slice(4) : documents };
}

/** The file's text with the new rows in their places. Without a `placement` they all follow the file's own. */
export async function patchedYaml(
  parsed: Parsed,
  table: Table,
  label: string,
  io: FormatContext,
  merge?: { placement: Placement; updates: Updates },
): Promise<{ text: string; added: number }> {
  const given = (await Array.fromAsync(ownRows(table, io))).flat(1);
  const expected = parsed.rows.map(({ value }) => value);
  const edits: Edit[] = [];
  const added = merge ? [] : given;
  const numbers = { columns: [{ name: "n", type: "BIGINT" }], sql: `select range as n from range(${given.length})` };
  for await (const { columns, count } of merge ? readColumns(io.staging, merge.placement.place(numbers)) : []) {
    for (let at = 0; at < count; at++) {
      const [row, number] = [given[columns[0]![at] as number] as Row, columns[1]![at] as number | null];
      if (number === null) {
        added.push(row);
        continue;
      }
      const { value: old, node } = parsed.rows[number - 1] as { value: Row; node: unknown };
      const changed = Object.entries(isPlainObject(row) && isPlainObject(old) ? row : {}).filter(
        ([name, value]) => !merge!.placement.key.includes(name) && !isDeepStrictEqual(old[name], value),
      );
      if (changed.length === 0) continue;
      expected[number - 1] = { ...old, ...Object.fromEntries(changed) };
      merge!.updates.add(() => expected[number - 1]);
      if (isMap(node)) edits.push(...changesTo(parsed.text, node, changed));
    }
  }
  if (added.length > 0) edits.push(addition(parsed, added));
  const lineEnding = parsed.text.endsWith("\r\n") ? "\r\n" : "\n";
  let [text, from] = ["", 0];
  for (const edit of edits.sort((a, b) => a.start - b.start)) {
    text += parsed.text.slice(from, edit.start) + edit.text.replaceAll("\n", lineEnding);
    from = edit.end;
  }
  text += parsed.text.slice(from);
  if (merge && merge.updates.count > 0 && !holds(text, [...expected, ...added], label)) {
    const message = `cannot merge into ${label}: a value that would change is shared through an anchor or an alias`;
    throw new KirkeError("data", message, {
      hint: "Write the value out in each row, or read the file and write a new one.",
    });
  }
  return { text, added: added.length };
}

function holds(text: string, rows: unknown[], label: string): boolean {
  try {
    const found = parseYaml(text, label, {}).rows.map(({ value }) => value);
    return toYaml(found, true) === toYaml(rows, true);
  } catch {
    return false;
  }
}
