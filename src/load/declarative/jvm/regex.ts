import { textOf } from "./casts.ts";
import { Boxed, cljs, type Functions } from "./core.ts";
import { IllegalArgumentException, IndexOutOfBoundsException, unsupported, wrongType } from "./exceptions.ts";
import { type OptionalGroup, RegexTranslation } from "./regex-syntax.ts";

/** Java's Pattern. */
export class Pattern extends Boxed<string> {
  readonly #anywhere: RegExp;
  readonly #whole: RegExp;
  readonly #repeated: readonly OptionalGroup[];

  /** A RegExp, which only code that uses `js/` has, keeps JavaScript's meaning. */
  constructor(given: string | RegExp) {
    super(typeof given === "string" ? given : given.source);
    const { source, repeated = [] } = typeof given === "string" ? new RegexTranslation(given) : { source: this.value };
    const flags = typeof given === "string" ? "v" : given.flags.replace(/[gy]/g, "");
    this.#repeated = repeated;
    try {
      this.#anywhere = new RegExp(source, `g${flags}`);
      this.#whole = new RegExp(`^(?:${source})$`, flags);
    } catch (error) {
      unsupported(`the regex ${given} cannot be read: ${(error as Error).message.split(": ").at(-1)}`);
    }
  }

  override valueOf(): RegExp {
    return new RegExp(this.#anywhere.source, this.#whole.flags);
  }

  override print(): string {
    return `#"${this.value}"`;
  }

  matches(text: string): RegExpExecArray | null {
    return this.#whole.exec(text);
  }

  findAll(text: string): IteratorObject<RegExpExecArray> {
    return text.matchAll(this.#anywhere);
  }

  #group(match: RegExpExecArray, number: number): string | null {
    const group = match[number] === undefined && this.#repeated.find((group) => group.number === number);
    if (group && new RegExp(group.source.replace(/\\\d+/g, ""), "v").test(match[0]))
      unsupported(`the regex ${this} has an optional group inside a repetition: write group ${number} as (?:…)`);
    return match[number] ?? null;
  }

  /** As `re-groups` gives them: the match, or a vector if the regex has groups. */
  groups(match: RegExpExecArray | null | undefined): unknown {
    if (!match || match.length === 1) return match?.[0] ?? null;
    const groups = Array.from(match, (_text, number) => this.#group(match, number));
    return cljs("vec", groups);
  }

  /** A replacement with `$1`, `${name}` and `\$` filled in. */
  expand(replacement: string, match: RegExpExecArray): string {
    return replacement.replace(/\\(.)|\$(\d+)|\$\{(\w+)\}|[$\\]/gs, (all, literal, digits, name) => {
      if (literal) return literal;
      if (name && match.groups && name in match.groups) return match.groups[name] ?? "";
      if (!digits)
        throw new IllegalArgumentException(`Illegal group reference ${all} in the replacement ${replacement}`);
      let length = 1;
      while (length < digits.length && Number(digits.slice(0, length + 1)) < match.length) length++;
      const number = Number(digits.slice(0, length));
      if (number >= match.length) throw new IndexOutOfBoundsException(`No group ${number}`);
      return (this.#group(match, number) ?? "") + digits.slice(length);
    });
  }

  replace(text: string, most: number, replacement: (match: RegExpExecArray) => string): string {
    let [result, at] = ["", 0];
    for (const match of this.findAll(text).take(most)) {
      result += text.slice(at, match.index) + replacement(match);
      at = match.index + match[0].length;
    }
    return result + text.slice(at);
  }

  /** With a limit of 0, the empty parts at the end are dropped. */
  split(text: string, limit: number): string[] {
    const parts: string[] = [];
    let at = 0;
    for (const { 0: separator, index } of this.findAll(text)) {
      if (limit > 0 && parts.length === limit - 1) break;
      if (index === 0 && separator === "") continue;
      parts.push(text.slice(at, index));
      at = index + separator.length;
    }
    if (parts.length === 0) return [text];
    parts.push(text.slice(at));
    while (limit === 0 && parts.at(-1) === "") parts.pop();
    return parts;
  }
}

const MOST_CACHED = 200;
const cache = new Map<string, Pattern>();

export function compile(text: string): Pattern {
  if (cache.size > MOST_CACHED) cache.clear();
  return cache.get(text) ?? cache.set(text, new Pattern(text)).get(text)!;
}

export function patternOf(value: unknown, name: string): Pattern {
  if (value instanceof RegExp) return new Pattern(value);
  return value instanceof Pattern ? value : wrongType(name, "a regex", value);
}

const searching =
  (name: string, search: (pattern: Pattern, text: string) => unknown) =>
  (pattern: unknown, text: unknown): unknown =>
    search(patternOf(pattern, name), textOf(text, name));

export const regexes: Functions = {
  "re-pattern": (text) => (typeof text === "string" ? compile(text) : patternOf(text, "re-pattern")),
  "re-find": searching("re-find", (pattern, text) => pattern.groups(pattern.findAll(text).find(Boolean))),
  "re-matches": searching("re-matches", (pattern, text) => pattern.groups(pattern.matches(text))),
  "re-seq": searching("re-seq", (pattern, text) => {
    const matches = Array.from(pattern.findAll(text), (match) => pattern.groups(match));
    return cljs("seq", matches);
  }),
};
