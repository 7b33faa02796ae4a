import { doubleText } from "../../../common/numerals.ts";
import { textOf } from "./casts.ts";
import { asCollection, Char, charOf } from "./characters.ts";
import { compareText } from "./comparison.ts";
import { Boxed, cljs, type Fn, type Functions, invoke, isTruthy, tableOf, variadic } from "./core.ts";
import { IndexOutOfBoundsException, unsupported, wrongType } from "./exceptions.ts";
import { doubleOf } from "./numbers.ts";
import { compile, patternOf } from "./regex.ts";

/** Java's `Character.isWhitespace`, which leaves out the spaces that do not break. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: Java counts these separators
export const whitespace = /[\t-\r\x1c-\x20\u1680\u2000-\u2006\u2008-\u200a\u2028\u2029\u205f\u3000]/;

/** What `str` gives for one value. */
export function show(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value === "number") return Number.isSafeInteger(value) ? String(value) : doubleText(value);
  if (value instanceof Date || value instanceof Error)
    unsupported("str would not print a date or an exception as Java does: use inst-ms or ex-message");
  return value instanceof Boxed ? value.toString() : cljs("str", value);
}

const indexOf = (value: unknown, name: string): number => Math.trunc(doubleOf(value, name));

function trimmed(text: string, space: RegExp, sides: "left" | "right" | "both"): string {
  let [start, end] = [0, text.length];
  while (sides !== "right" && start < end && space.test(text[start]!)) start++;
  while (sides !== "left" && start < end && space.test(text[end - 1]!)) end--;
  return text.slice(start, end);
}

function substring(text: string, from: unknown, to: unknown = text.length): string {
  const [start, end] = [indexOf(from, "subs"), indexOf(to, "subs")];
  if (start >= 0 && start <= end && end <= text.length) return text.slice(start, end);
  throw new IndexOutOfBoundsException(`a substring is out of range: begin ${start}, end ${end}, length ${text.length}`);
}

/** What to look for: a string, a character, or the code of one. */
function needleOf(value: unknown, name: string): string {
  if (typeof value === "number") return String.fromCodePoint(value);
  return value instanceof Char ? String(value) : textOf(value, name);
}

function replace(text: string, match: unknown, by: unknown, most: number, name: string): string {
  if (typeof match === "string" || match instanceof Char) {
    const [needle, replacement] = [needleOf(match, name), by instanceof Char ? String(by) : textOf(by, name)];
    return most === 1 ? text.replace(needle, () => replacement) : text.replaceAll(needle, () => replacement);
  }
  const pattern = patternOf(match, name);
  return pattern.replace(text, most, (found) =>
    typeof by === "string" ? pattern.expand(by, found) : textOf(invoke(by as Fn, pattern.groups(found)), name),
  );
}

const folded = (text: string): string =>
  text.replace(
    /./gsu,
    (char) => [...(char.toUpperCase().length > char.length ? char : char.toUpperCase()).toLowerCase()][0]!,
  );

/** The methods of Java's String, each with the string as its first argument. */
export const stringMethods: Functions = {
  length: (text) => text.length,
  isEmpty: (text) => text === "",
  isBlank: (text) => trimmed(text, whitespace, "left") === "",
  charAt: (text, at) => charOf(substring(text, at, indexOf(at, ".charAt") + 1)),
  codePointAt: (text, at) => substring(text, at, indexOf(at, ".codePointAt") + 1) && text.codePointAt(at),
  substring,
  concat: (text, other) => text + textOf(other, ".concat"),
  repeat: (text, count) => text.repeat(indexOf(count, ".repeat")),
  contains: (text, part) => text.includes(textOf(part, ".contains")),
  startsWith: (text, part, at = 0) => at >= 0 && at <= text.length && text.startsWith(textOf(part, ".startsWith"), at),
  endsWith: (text, part) => text.endsWith(textOf(part, ".endsWith")),
  indexOf: (text, part, from) => text.indexOf(needleOf(part, ".indexOf"), from),
  lastIndexOf: (text, part, from) => (from < 0 ? -1 : text.lastIndexOf(needleOf(part, ".lastIndexOf"), from)),
  toUpperCase: (text) => text.toUpperCase(),
  toLowerCase: (text) => text.toLowerCase(),
  trim: (text) => trimmed(text, /[\0- ]/, "both"),
  strip: (text) => trimmed(text, whitespace, "both"),
  stripLeading: (text) => trimmed(text, whitespace, "left"),
  stripTrailing: (text) => trimmed(text, whitespace, "right"),
  replace: (text, part, by) =>
    replace(text, part instanceof Char ? part : textOf(part, ".replace"), by, Infinity, ".replace"),
  replaceAll: (text, regex, by) => replace(text, compile(textOf(regex, ".replaceAll")), by, Infinity, ".replaceAll"),
  replaceFirst: (text, regex, by) => replace(text, compile(textOf(regex, ".replaceFirst")), by, 1, ".replaceFirst"),
  matches: (text, regex) => compile(textOf(regex, ".matches")).matches(text) !== null,
  split: (text, regex, limit = 0) => compile(textOf(regex, ".split")).split(text, limit),
  equalsIgnoreCase: (text, other) => other !== null && folded(text) === folded(textOf(other, ".equalsIgnoreCase")),
  compareToIgnoreCase: (text, other) => compareText(folded(text), folded(textOf(other, ".compareToIgnoreCase"))),
  toCharArray: (text) => text.split("").map(charOf),
  hashCode: (text: string) => text.split("").reduce((sum, char) => (Math.imul(sum, 31) + char.charCodeAt(0)) | 0, 0),
};

const orNil = (index: number): number | null => (index < 0 ? null : index);

/** Those of `clojure.string` that take a string first. As on the JVM, any value but nil stands for its text. */
const onText: Functions = {
  "upper-case": stringMethods.toUpperCase!,
  "lower-case": stringMethods.toLowerCase!,
  capitalize: (text) => text.slice(0, 1).toUpperCase() + text.slice(1).toLowerCase(),
  trim: stringMethods.strip!,
  triml: stringMethods.stripLeading!,
  trimr: stringMethods.stripTrailing!,
  "trim-newline": (text) => trimmed(text, /[\r\n]/, "right"),
  "includes?": (text, part) => text.includes(textOf(part, "includes?")),
  "starts-with?": (text, part) => text.startsWith(textOf(part, "starts-with?")),
  "ends-with?": (text, part) => text.endsWith(textOf(part, "ends-with?")),
  "index-of": (...args) => orNil(stringMethods.indexOf!(...args)),
  "last-index-of": (...args) => orNil(stringMethods.lastIndexOf!(...args)),
  replace: (text, match, by) => replace(text, match, by, Infinity, "replace"),
  "replace-first": (text, match, by) => replace(text, match, by, 1, "replace-first"),
  split: (text, regex, limit = 0) => cljs("vec", patternOf(regex, "split").split(text, limit)),
  "split-lines": (text) => cljs("vec", compile("\\r?\\n").split(text, 0)),
  "re-quote-replacement": (text) => text.replace(/[\\$]/g, "\\$&"),
  escape: (text: string, replacements) =>
    text.replace(/./gs, (char) => {
      const replacement = invoke(replacements, charOf(char));
      return isTruthy(replacement) ? show(replacement) : char;
    }),
};

export const clojureString: Functions = {
  ...tableOf(Object.keys(onText).join(" "), (name) => (text, ...args) => {
    if (text === null) wrongType(name, "a string", text);
    return onText[name]!(show(text), ...args);
  }),
  "blank?": (text) => text === null || stringMethods.isBlank!(textOf(text, "blank?")),
  join: (...args) =>
    cljs("to-array", asCollection(args.at(-1)))
      .map(show)
      .join(args.length > 1 ? show(args[0]) : ""),
};

export const strings: Functions = {
  str: variadic((values) => values.map(show).join("")),
  subs: (text, from, to) => substring(textOf(text, "subs"), from, to),
};
