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

/** Reads EDN with the position of every value and every digit of every number, which no EDN package on npm keeps. */
class EdnReader {
  readonly #text: string;
  readonly #file: string;
  #at = 0;
  #line = 1;
  #lineStart = 0;

  constructor(text: string, file: string) {
    this.#text = text;
    this.#file = file;
  }

  get #site(): Site {
    return { file: this.#file, line: this.#line, column: this.#at - this.#lineStart + 1 };
  }

  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const taken = pattern.exec(this.#text)?.[0];
    if (taken === undefined) return undefined;
    for (let end = taken.indexOf("\n"); end >= 0; end = taken.indexOf("\n", end + 1)) {
      this.#line++;
      this.#lineStart = this.#at + end + 1;
    }
    this.#at += taken.length;
    return taken;
  }

  #string(start: Site): string {
    let value = "";
    for (;;) {
      const site = this.#site;
      const part = this.#take(stringPart) ?? refuse({ site: start }, "invalid EDN: this string is never closed");
      if (part === '"') return value;
      if (!part.startsWith("\\")) value += part;
      else if (part.length === 6) value += String.fromCharCode(Number.parseInt(part.slice(2), 16));
      else
        value += escapes[part[1]!] ?? refuse({ site }, `invalid EDN: ${part} is not an escape`, "Write \\\\ for \\.");
    }
  }

  #operand(prefix: string, site: Site, depth: number): Form {
    return this.next(depth + 1) ?? refuse({ site }, `invalid EDN: nothing follows ${prefix}`);
  }

  #collection(opener: string, site: Site, depth: number): Form {
    const items: Form[] = [];
    for (let item = this.next(depth + 1); item; item = this.next(depth + 1)) items.push(item);
    const end = this.#site;
    const closer = this.#take(token) ?? refuse({ site }, `invalid EDN: this ${opener} is never closed`);
    if (closer !== closers[opener]) {
      refuse({ site: end }, `invalid EDN: ${closer} does not close the ${opener} on line ${site.line}`);
    }
    if (opener !== "{") return { kind: "list", site, items };
    if (items.length % 2) refuse({ site }, "invalid EDN: a key of this map has no value");
    const entries = Array.from({ length: items.length / 2 }, (_, at): [Form, Form] => [
      items[2 * at]!,
      items[2 * at + 1]!,
    ]);
    return { kind: "map", site, entries };
  }

  /** The next value, or undefined at a closing bracket or the end. */
  next(depth: number): Form | undefined {
    for (;;) {
      if (this.#take(blank)) continue;
      const site = this.#site;
      if (/^[\])}]?$/.test(this.#text.charAt(this.#at))) return undefined;
      if (depth > MAX_DEPTH) refuse({ site }, `invalid EDN: values nest more than ${MAX_DEPTH} deep`);
      const word = this.#take(token)!;
      if (word === '"') return { kind: "atom", site, value: this.#string(site) };
      if (Object.hasOwn(closers, word)) return this.#collection(word, site, depth);
      if (!word.startsWith("#") || constants.has(word)) return atomOf(word, site);
      const operand = this.#operand(word, site, depth);
      if (word === "#inst" && operand.kind === "atom") return { ...operand, type: { kind: "instant" } };
      if (word === "#inst" || word === "#uuid") return operand;
      if (word !== "#_") return reference(word.slice(1), operand, site);
    }
  }

  expectEnd(): void {
    if (this.#at < this.#text.length)
      refuse({ site: this.#site }, `invalid EDN: this ${this.#text[this.#at]} closes nothing`);
  }
}

function atomOf(word: string, site: Site): Atom {
  const atom = (value: Atom["value"]): Atom => ({ kind: "atom", site, value });
  if (constants.has(word)) return atom(constants.get(word)!);
  if (/^[-+]?\d/.test(word)) {
    const [, numeral, suffix] = /^\+?(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)([NM])?$/.exec(word) ?? [];
    if (numeral) return numberAtom(numeral, site, suffix);
    refuse({ site }, `invalid EDN: ${word} is not a number`, "Put text in double quotes.");
  }
  if (word.startsWith("\\")) {
    const name = word.slice(1);
    if (/^u[\da-fA-F]{4}$/.test(name)) return atom(String.fromCharCode(Number.parseInt(name.slice(1), 16)));
    if (characters.has(name) || [...name].length === 1) return atom(characters.get(name) ?? name);
  }
  if (/^(:$|::|[\\'`~@^])/.test(word)) refuse({ site }, `invalid EDN: ${word} is not a value`);
  return { ...atom(word.replace(/^:/, "")), bare: true };
}

/** The values at the top of an EDN file. */
export function readEdn(text: string, file: string): Form[] {
  const reader = new EdnReader(text, file);
  const forms: Form[] = [];
  for (let form = reader.next(0); form; form = reader.next(0)) forms.push(form);
  reader.expectEnd();
  return forms;
}
