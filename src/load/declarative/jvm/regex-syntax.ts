import { IllegalArgumentException, unsupported } from "./exceptions.ts";

const BREAKS = String.raw`\n\r\x85\u2028\u2029`;
const OUTSIDE_CRLF = String.raw`(?!(?<=\r)\n)`;
const LAST_BREAK = String.raw`(?:(?=(?:\r\n|[${BREAKS}])?$)${OUTSIDE_CRLF})`;
const WORD = String.raw`[\p{L}\p{Nd}\p{Mn}_]`;

const anchors: Record<string, string> = {
  A: "(?:^)",
  z: "(?:$)",
  Z: LAST_BREAK,
  b: `(?:(?<=${WORD})(?!${WORD})|(?<!${WORD})(?=${WORD}))`,
  B: `(?:(?<=${WORD})(?=${WORD})|(?<!${WORD})(?!${WORD}))`,
  R: String.raw`(?:\r\n|[\v\f${BREAKS}])`,
};
const controls: Record<string, string> = { t: "\t", n: "\n", r: "\r", f: "\f", a: "\x07", e: "\x1b" };
/** Java's classes, by the letter of an escape or the name in `\p{…}`. */
const classes: Record<string, string> = {
  d: "0-9",
  w: "a-zA-Z0-9_",
  s: String.raw`\t-\r `,
  h: String.raw`\t \xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000`,
  v: String.raw`\v\f${BREAKS}`,
  Lower: "a-z",
  Upper: "A-Z",
  Alpha: "a-zA-Z",
  Digit: "0-9",
  Alnum: "a-zA-Z0-9",
  XDigit: "0-9a-fA-F",
  Punct: String.raw`\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e`,
  Graph: String.raw`\x21-\x7e`,
  Print: String.raw`\x20-\x7e`,
  Blank: String.raw`\t `,
  Space: String.raw`\t-\r `,
  Cntrl: String.raw`\x00-\x1f\x7f`,
  ASCII: String.raw`\x00-\x7f`,
};

const escaped = (code: number): string => `\\u{${code.toString(16)}}`;

/** A group that may take no part in a match of what surrounds it. */
export interface OptionalGroup {
  number: number;
  source: string;
}

/** Translates a regex of Java into one of JavaScript with the flag `v`, or refuses it. */
export class RegexTranslation {
  readonly source: string;
  /** The optional groups inside a repetition. Java keeps what an earlier round gave them, and JavaScript forgets it. */
  readonly repeated: OptionalGroup[] = [];
  readonly #pattern: string;
  readonly #groups: OptionalGroup[] = [];
  readonly #optional = new Set<OptionalGroup>();
  readonly #names = new Map<string, number>();
  readonly #references: number[] = [];
  #rest: string;
  #flags = "";

  constructor(pattern: string) {
    this.#pattern = pattern;
    const quote = (text: string): string =>
      [...text].map((char) => `\\x{${char.codePointAt(0)!.toString(16)}}`).join("");
    this.#rest = pattern.replace(/\\Q(.*?)(?:\\E|$)|\\./gs, (all, text) => (text === undefined ? all : quote(text)));
    this.source = this.#alternatives();
    if (this.#rest) this.#invalid("a ) closes nothing");
    if (this.#references.some((number) => !this.#groups[number - 1] || this.#optional.has(this.#groups[number - 1]!)))
      this.#refuse("a back reference to a group that may not match");
  }

  #invalid(why: string): never {
    throw new IllegalArgumentException(`the regex ${this.#pattern} is invalid: ${why}`);
  }

  #refuse(what: string): never {
    return unsupported(`the regex ${this.#pattern} has ${what}, which is not supported`);
  }

  #take(pattern: RegExp): string[] | undefined {
    if (this.#flags.includes("x")) this.#rest = this.#rest.replace(/^(?:[\t-\r ]|#.*)+/, "");
    const found = pattern.exec(this.#rest) ?? undefined;
    this.#rest = this.#rest.slice(found?.[0].length);
    return found;
  }

  #alternatives(): string {
    const first = this.#groups.length;
    let source = "";
    let branches = false;
    while (!this.#take(/^(?=\)|$)/)) {
      const isBar = this.#take(/^\|/);
      if (isBar) branches = true;
      source += isBar ? "|" : this.#quantified();
    }
    if (branches) for (const group of this.#groups.slice(first)) this.#optional.add(group);
    return source;
  }

  #quantified(): string {
    const first = this.#groups.length;
    const atom = this.#atom();
    const [quantifier = "", manner] = this.#take(/^(?:[?*+]|\{\d+(?:,\d*)?\})([?+]?)/) ?? [];
    if (manner === "+") this.#refuse(`the possessive quantifier ${quantifier}`);
    for (const group of quantifier ? this.#groups.slice(first) : []) {
      if (!quantifier.startsWith("?") && this.#optional.has(group)) this.repeated.push(group);
      if (/^([?*]|\{0)/.test(quantifier)) this.#optional.add(group);
    }
    // Java takes a round that matches nothing, and JavaScript tries the next way.
    if (quantifier === "?" && atom.startsWith("(")) return `(?:${atom}|)`;
    const hasWays = /^(\*|\+|\{\d+,)/.test(quantifier) && /\||\((?!\?)|[*?}]\?/.test(atom) && atom.startsWith("(");
    if (hasWays && new RegExp(`^${atom.replace(/\\\d+/g, "")}$`, "v").test(""))
      this.#refuse("a repeated group that can be empty");
    return atom + quantifier;
  }

  #atom(): string {
    const lines = this.#flags.includes("m");
    if (this.#take(/^\(/)) return this.#group();
    if (this.#take(/^\./)) return this.#flags.includes("s") ? String.raw`[\s\S]` : `[^${BREAKS}]`;
    if (this.#take(/^\^/)) return lines ? `(?:(?<=^|[${BREAKS}])${OUTSIDE_CRLF}(?!$))` : anchors.A!;
    if (this.#take(/^\$/)) return lines ? `(?:(?=[${BREAKS}]|$)${OUTSIDE_CRLF})` : LAST_BREAK;
    if (this.#take(/^[?*+{]/)) this.#invalid("a quantifier follows nothing");
    const [, anchor] = this.#take(/^\\([AzZbBR])/) ?? [];
    if (anchor) return anchors[anchor]!;
    const [, digits, name] = this.#take(/^\\(?:([1-9]\d*)|k<(\w+)>)/) ?? [];
    if (digits || name) {
      this.#references.push(digits ? Number(digits) : (this.#names.get(name!) ?? 0));
      return `(?${this.#flags.includes("i") ? "i" : ""}:\\${this.#references.at(-1)})`;
    }
    const set = this.#take(/^\[/) ? this.#class() : `[${this.#member(false)}]`;
    return this.#flags.includes("i") && this.#flags.includes("u") ? `(?i:${set})` : set;
  }

  #group(): string {
    const before = this.#flags;
    const [opener = "", name] = this.#take(/^\?(?:[=!]|<[=!]|<([a-zA-Z][a-zA-Z\d]*)>)/) ?? [];
    const [, on = "", off = "", end] = (!opener && this.#take(/^\?([imsux]*)(?:-([imsux]*))?([:)])/)) || [];
    if (!opener && !end && this.#rest.startsWith("?")) this.#refuse(`(${this.#rest.slice(0, 2)}`);
    this.#flags = [...before, ...on].filter((flag) => !off.includes(flag)).join("");
    if (end === ")") return "";
    const first = this.#groups.length;
    const group = name || (!opener && !end) ? { number: first + 1, source: "" } : undefined;
    if (group) this.#groups.push(group);
    if (name) this.#names.set(name, first + 1);
    const source = this.#alternatives();
    if (!this.#take(/^\)/)) this.#invalid("a ( is never closed");
    this.#flags = before;
    if (group) group.source = source;
    if (opener.endsWith("!")) for (const inner of this.#groups.slice(first)) this.#optional.add(inner);
    return `(${end ? "?:" : opener}${source})`;
  }

  #class(): string {
    const negated = this.#take(/^\^/) ? "^" : "";
    const sets = [""];
    while (sets[0] === "" || !this.#take(/^\]/)) {
      if (!this.#rest) this.#invalid("a [ is never closed");
      if (this.#take(/^&&/)) sets.push("");
      else sets[sets.length - 1] += this.#take(/^\[/) ? this.#class() : this.#member(true);
    }
    const operands = sets.filter(Boolean).map((set) => `[${set}]`);
    return `[${negated}${operands.join("&&")}]`;
  }

  /** A character, a range or a named class, as it stands inside brackets. */
  #member(takesRange: boolean): string {
    const [, letter] = this.#take(/^\\([dwshv])/i) ?? [];
    if (letter) return `[${letter < "a" ? "^" : ""}${classes[letter.toLowerCase()]}]`;
    const [, p, short, long] = this.#take(/^\\(p)(?:([A-Z])|\{([\w=]+)\})/i) ?? [];
    if (p) return `[${p === "P" ? "^" : ""}${this.#property(short ?? long!)}]`;
    const from = this.#character();
    const to = takesRange && this.#take(/^-(?![[\]])/) ? this.#character() : from;
    const ranges = [[from, to]];
    // Java ignores the case of ASCII letters only.
    if (this.#flags.includes("i")) {
      ranges.push([Math.max(from, 65) + 32, Math.min(to, 90) + 32], [Math.max(from, 97) - 32, Math.min(to, 122) - 32]);
    }
    return ranges
      .map(([low, high], at) => (at > 0 && low! > high! ? "" : `${escaped(low!)}-${escaped(high!)}`))
      .join("");
  }

  #property(name: string): string {
    if (this.#flags.includes("i") && /Lower|Upper|L[lut]$/.test(name)) this.#refuse(`\\p{${name}} under (?i)`);
    if (name.length > 1 && Object.hasOwn(classes, name)) return classes[name]!;
    const bare = name.replace(/^(Is|sc=|script=|gc=)/, "");
    const isGeneral = /^([A-Z][a-z]?|Alphabetic|Letter|Lowercase|Uppercase|Punctuation|White_Space)$/.test(bare);
    if (!isGeneral && bare === name) this.#refuse(`\\p{${name}}`);
    return `\\p{${isGeneral ? "" : "Script="}${bare}}`;
  }

  #character(): number {
    const [, high, low] = this.#take(/^\\u(d[89ab]..)\\u(d[c-f]..)/i) ?? [];
    if (high) return String.fromCharCode(Number.parseInt(high, 16), Number.parseInt(low!, 16)).codePointAt(0)!;
    const [hex] = this.#take(/^\\(?:x[\da-fA-F]{2}|x\{[\da-fA-F]+\}|u[\da-fA-F]{4})/) ?? [];
    if (hex) return Number.parseInt(hex.slice(2).replace("{", ""), 16);
    const [, octal, control] = this.#take(/^\\(?:0([0-3][0-7]{2}|[0-7]{1,2})|c(.))/) ?? [];
    if (octal || control) return octal ? Number.parseInt(octal, 8) : control!.charCodeAt(0) ^ 64;
    const [, slash, char] = this.#take(/^(\\|(?!\\))(.)/su) ?? [];
    if (char === undefined) this.#invalid("it ends too early");
    if (slash && /[a-z\d]/i.test(char)) return (controls[char] ?? this.#refuse(`\\${char}`)).charCodeAt(0);
    return char.codePointAt(0)!;
  }
}
