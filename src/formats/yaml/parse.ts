import { type Document, isSeq, LineCounter, parseAllDocuments, type ScalarTag, type Tags, visit } from "yaml";
import { exactNumber } from "../../common/decimal.ts";
import { messageOf } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { orderedObject } from "../../common/key-order.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { kindOf, NUMBERS } from "../../types/profile.ts";
import { faultError, unreadable } from "../refuse.ts";
import { rowsAt } from "../stage-rows.ts";

const NUMBER_TAG = /:(int|float)$/;

/** The core schema's numbers, with every digit kept. One such as `007` or `1E5` is a code, and stays as it is written. */
function exactTags(tags: Tags): Tags {
  return tags.map((tag) => {
    if (typeof tag === "string" || !NUMBER_TAG.test(tag.tag) || tag.collection) return tag;
    const resolve: ScalarTag["resolve"] = (text, onError, options) => {
      if (/^[-+]?0\d|^\+\d+$|^\d+[eE]\d+$/.test(text)) return text;
      if (/^0[xo]/.test(text)) return exactNumber(String(BigInt(text)));
      if (!/^[-+]?[\d.]*\d[\d.]*([eE][-+]?\d+)?$/.test(text)) return tag.resolve(text, onError, options);
      const unsigned = text.replace(/^\+/, "");
      return exactNumber(unsigned.replace(/^(-?)\./, "$10.").replace(/\.(?!\d)/, ""));
    };
    return { ...tag, resolve };
  });
}

/** Replaces each number that JavaScript would print in another way, such as `1.50`, by its numeral. False if there is none. */
function restoreNumerals(document: Document): boolean {
  let found = false;
  visit(document, {
    Scalar(place, node) {
      const numeral = node.source?.replace(/^\+|\.(?!\d)/g, "") ?? "";
      if (place === "key" || !(kindOf(node.value) & NUMBERS) || !/^-?\d*(\.\d|\d[eE])/.test(numeral)) return;
      found ||= numeral !== String(node.value);
      node.value = numeral;
    },
  });
  return found;
}

/** Maps as objects that remember where their integer keys were. */
function withOrderedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withOrderedKeys);
  if (!(value instanceof Map)) return value;
  const nameOf = (key: unknown): string =>
    key instanceof Map || Array.isArray(key) ? stringifyJson(withOrderedKeys(key)) : String(key ?? "");
  return orderedObject([...value].map(([key, member]) => [nameOf(key), withOrderedKeys(member)]));
}

/** The parser's own message does not name a character that looks like a space. */
function unseenCause(text: string, line: number): string | undefined {
  const written = text.split("\n", line).at(-1)!;
  if (/^ *\t/.test(written)) return "The line is indented with a tab, and YAML needs spaces.";
  return /^\s*\u00a0|[:-]\u00a0/.test(written)
    ? "The line has a no-break space where YAML needs a plain one."
    : undefined;
}

const settings = { customTags: exactTags, merge: true, prettyErrors: false, logLevel: "silent" } as const;

export interface Parsed {
  /** What the nodes' ranges refer to. */
  text: string;
  rows: { value: unknown; numerals: unknown; line: number; node: unknown }[];
  /** The content of the last document. */
  last: unknown;
  /** The file is one document that is not a list. */
  document: boolean;
  /** The number of documents that are not empty, and whether any of them is a list. */
  documents: number;
  hasList: boolean;
}

export function parseYaml(
  given: string,
  label: string,
  options: ReadOptions,
  notice?: (message: string) => void,
): Parsed {
  const lineCounter = new LineCounter();
  const text = given.replace(/\r(?!\n)/g, "\n");
  const documents = parseAllDocuments(text, { ...settings, lineCounter }).filter(
    ({ contents, errors }) => errors.length > 0 || contents?.range[0] !== contents?.range[1],
  );
  const mapAsMap = /\d["']?[ \t]*:(\s|$)|\d":/.test(text);
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
  const rows = documents.flatMap((document) => {
    const { contents, errors, warnings } = document;
    if (errors[0]) {
      const line = lineAt(errors[0].pos[0]);
      throw faultError({ file: label, line, reason: errors[0].message, hint: unseenCause(text, line) });
    }
    const unknown = warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
    if (unknown)
      notice?.(`${label}, line ${lineAt(unknown.pos[0])}: kept the value and dropped its tag (${unknown.message}).`);
    const rowsNow = (): unknown[] => {
      let value: unknown;
      try {
        value = document.toJS({ maxAliasCount: 10_000, mapAsMap });
      } catch (cause) {
        throw unreadable(label, messageOf(cause), undefined, { cause });
      }
      return rowsAt(mapAsMap ? withOrderedKeys(value) : value, options, label);
    };
    const values = rowsNow();
    const numerals = restoreNumerals(document) ? rowsNow() : [];
    const list = options.rows ? document.getIn(options.rows.split("."), true) : contents;
    const nodes = isSeq(list) ? (list.items as { range?: number[] }[]) : [];
    return values.map((value, index) => ({
      value,
      numerals: numerals[index],
      node: isSeq(list) ? nodes[index] : list,
      line: lineAt(nodes[index]?.range?.[0] ?? contents?.range[0]),
    }));
  });
  return {
    text,
    rows,
    documents: documents.length,
    hasList: documents.some(({ contents }) => isSeq(contents)),
    last: documents.at(-1)?.contents,
    document: documents.length === 1 && !options.rows && !isSeq(documents[0]!.contents),
  };
}
