import { isDeepStrictEqual } from "node:util";
import { isMap, isNode, isScalar, isSeq, type Node, type YAMLMap } from "yaml";
import type { Row } from "../../graph/context.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import type { Table } from "../../staging/table.ts";
import type { FormatContext, Placement } from "../contract.ts";
import { ownRows, placedValues, type Span, withEdits } from "../own-keys.ts";
import { unmergeable } from "../refuse.ts";
import { type Parsed, parseYaml } from "./parse.ts";
import { toFlowYaml, toYaml, toYamlDocuments } from "./print.ts";

// A file is changed as text, so that its comments, anchors, tags and layout stay.

const columnOf = (text: string, offset: number): number => offset - text.lastIndexOf("\n", offset - 1) - 1;
const indented = (yaml: string, width: number): string => yaml.replace(/^(?=.)/gm, " ".repeat(width));
/** Where a node's last visible character ends. */
const endOf = (text: string, node: Node): number => {
  let end = node.range![1];
  while (/\s/.test(text[end - 1] ?? "")) end--;
  return end;
};

/** Adds lines after the one on which a block ends. */
function linesAfter(text: string, node: Node, lines: string): Span {
  const end = text.indexOf("\n", endOf(text, node)) + 1;
  return { start: end, end, text: indented(lines, columnOf(text, node.range![0])) };
}

/** Adds to a collection in brackets or braces. */
function intoFlow(text: string, node: Node & { items: unknown[] }, flow: string): Span {
  const last = node.items.at(-1) as Node | { key: Node; value: Node | null } | undefined;
  const end = !last ? node.range![0] + 1 : endOf(text, isNode(last) ? last : (last.value ?? last.key));
  return { start: end, end, text: (last ? ", " : "") + flow.slice(1, -1).trim() };
}

function changesTo(text: string, node: YAMLMap, changed: [string, unknown][]): Span[] {
  const edits: Span[] = [];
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
function addition({ text, last }: Parsed, rows: unknown[]): Span {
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

/** The file's text with the new rows in their places. */
export async function patchedYaml(
  parsed: Parsed,
  table: Table,
  placement: Placement,
  label: string,
  io: FormatContext,
): Promise<string> {
  const given = (await Array.fromAsync(ownRows(table, io))).flat(1) as Row[];
  const expected = parsed.rows.map(({ value }) => value);
  const edits: Span[] = [];
  let hasUpdates = false;
  const indexes = { type: "BIGINT", sql: `select range as value from range(${given.length})` };
  for await (const [index, number] of placedValues<number>(indexes, placement, io)) {
    const row = given[index]!;
    if (number === null) {
      expected.push(row);
      continue;
    }
    const { value: old, node } = parsed.rows[number - 1] as { value: Row; node: unknown };
    const changed = Object.entries(isPlainObject(row) && isPlainObject(old) ? row : {}).filter(
      ([name, value]) => !placement.key.includes(name) && !isDeepStrictEqual(old[name], value),
    );
    if (changed.length === 0) continue;
    hasUpdates = true;
    expected[number - 1] = { ...old, ...Object.fromEntries(changed) };
    placement.onUpdate?.(() => expected[number - 1]);
    if (isMap(node)) edits.push(...changesTo(parsed.text, node, changed));
  }
  if (placement.inserted > 0) edits.push(addition(parsed, expected.slice(parsed.rows.length)));
  if (parsed.text.endsWith("\r\n")) for (const edit of edits) edit.text = edit.text.replaceAll("\n", "\r\n");
  const text = withEdits(parsed.text, edits);
  if (!hasUpdates || holds(text, expected, label)) return text;
  const hint = "Write the value out in each row, or read the file and write a new one.";
  throw unmergeable(label, "a value that would change is shared through an anchor or an alias", { hint });
}

function holds(text: string, rows: unknown[], label: string): boolean {
  try {
    const found = parseYaml(text, label, {}).rows.map(({ value }) => value);
    return toYaml(found, true) === toYaml(rows, true);
  } catch {
    return false;
  }
}
