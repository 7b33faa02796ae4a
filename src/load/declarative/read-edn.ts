import type { Site } from "../../common/site.ts";
import { type Atom, type Form, MAX_DEPTH, numberAtom, reference, refuse } from "./form.ts";

const closers: Record<string, string> = { "[": "]", "(": ")", "{": "}", "#{": "}" };
const escapes: Record<string, string> = { t: "\t", r: "\r", n: "\n", b: "\b", f: "\f", "\\": "\\", '"': '"' };
const characters = new Map(Object.entries({ newline: "\n", return: "\r", space: " ", tab: "\t" }));
const constants = new Map<string, Atom["value"]>(
  Object.entries({ nil: null, true: true, false: false, "##Inf": Infinity, "##-Inf": -Infinity, "##NaN": NaN }),
);

const blank = /[\s,]+|;.*/y;
const token = /#[{_]|[[\](){}"]|\\?.[^\s,;"[\](){}]*/sy;
const stringPart = /[^"\\]+|\\u[\da-fA-F]{4}|\\.|"/sy;

const invalid = (site: Site, why: string, hint?: string): never => refuse({ site }, `invalid EDN: ${why}`, hint);

function atomOf(word: string, site: Site): Atom {
  const atom = (value: Atom["value"]): Atom => ({ kind: "atom", site, value });
  if (constants.has(word)) return atom(constants.get(word)!);
  if (/^[-+]?\d/.test(word)) {
    const [, numeral, suffix] = /^\+?(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)([NM])?$/.exec(word) ?? [];
    if (numeral) return numberAtom(numeral, site, suffix);
    invalid(site, `${word} is not a number`, "Put text in double quotes.");
  }
  if (word.startsWith("\\")) {
    const name = word.slice(1);
    if (/^u[\da-fA-F]{4}$/.test(name)) return atom(String.fromCharCode(Number.parseInt(name.slice(1), 16)));
    if (characters.has(name) || [...name].length === 1) return atom(characters.get(name) ?? name);
  }
  if (/^(:$|::|[\\'`~@^])/.test(word)) invalid(site, `${word} is not a value`);
  return { ...atom(word.replace(/^:/, "")), bare: true };
}

/** The values at the top of an EDN file, with every position and every digit, which no EDN package on npm keeps. */
export function readEdn(text: string, file: string): Form[] {
  let [at, line, lineStart] = [0, 1, 0];
  const here = (): Site => ({ file, line, column: at - lineStart + 1 });

  function take(pattern: RegExp): string | undefined {
    pattern.lastIndex = at;
    const taken = pattern.exec(text)?.[0];
    if (taken === undefined) return undefined;
    for (let end = taken.indexOf("\n"); end >= 0; end = taken.indexOf("\n", end + 1)) {
      line++;
      lineStart = at + end + 1;
    }
    at += taken.length;
    return taken;
  }

  function string(start: Site): string {
    let value = "";
    for (;;) {
      const site = here();
      const part = take(stringPart) ?? invalid(start, "this string is never closed");
      if (part === '"') return value;
      if (!part.startsWith("\\")) value += part;
      else if (part.length === 6) value += String.fromCharCode(Number.parseInt(part.slice(2), 16));
      else value += escapes[part[1]!] ?? invalid(site, `${part} is not an escape`, "Write \\\\ for \\.");
    }
  }

  /** The values up to a closing bracket or the end. */
  function values(depth: number): Form[] {
    const items: Form[] = [];
    for (let item = next(depth); item; item = next(depth)) items.push(item);
    return items;
  }

  function collection(opener: string, site: Site, depth: number): Form {
    const items = values(depth + 1);
    const end = here();
    const closer = take(token) ?? invalid(site, `this ${opener} is never closed`);
    if (closer !== closers[opener]) invalid(end, `${closer} does not close the ${opener} on line ${site.line}`);
    if (opener !== "{") return { kind: "list", site, items };
    if (items.length % 2) invalid(site, "a key of this map has no value");
    const entries = items.flatMap((key, index): [Form, Form][] => (index % 2 ? [] : [[key, items[index + 1]!]]));
    return { kind: "map", site, entries };
  }

  function next(depth: number): Form | undefined {
    for (;;) {
      if (take(blank)) continue;
      const site = here();
      if (/^[\])}]?$/.test(text.charAt(at))) return undefined;
      if (depth > MAX_DEPTH) invalid(site, `values nest more than ${MAX_DEPTH} deep`);
      const word = take(token)!;
      if (word === '"') return { kind: "atom", site, value: string(site) };
      if (Object.hasOwn(closers, word)) return collection(word, site, depth);
      if (!word.startsWith("#") || constants.has(word)) return atomOf(word, site);
      const operand = next(depth + 1) ?? invalid(site, `nothing follows ${word}`);
      if (word === "#inst" && operand.kind === "atom") return { ...operand, type: { kind: "instant" } };
      if (word === "#inst" || word === "#uuid") return operand;
      if (word !== "#_") return reference(word.slice(1), operand, site);
    }
  }

  const forms = values(0);
  return at < text.length ? invalid(here(), `this ${text[at]} closes nothing`) : forms;
}
