import { readChar } from "./characters.ts";
import { exceptions } from "./exceptions.ts";
import { method, staticMember } from "./interop.ts";
import { readNumber } from "./numbers.ts";
import { Pattern } from "./regex.ts";

/** Comments, strings and regexes, brackets, characters, and words. */
const tokens =
  /;.*|#?"(?:[^"\\]|\\[\s\S])*"|#\?@?\(|\(\s*(?::?import|ns)\s|#_|[()[\]{}]|(?:\\[\s\S]|[^\s,;"()[\]{}\\@^`~'#])[^\s,;"()[\]{}\\@^`~]*/g;
const packages = /^(java\.(lang|math|io|util|util\.regex)|clojure\.lang)\.(?=[A-Z])/;

/** The JVM's value for a token of Clojure, if ClojureScript would read it in another way. */
export function readToken(token: string): unknown {
  if (token.startsWith('#"')) return new Pattern(token.slice(2, -1));
  if (token.startsWith("\\")) return readChar(token);
  const [, name] = /^(?:[\w.]+\/)?\.([a-z]\w*)$/i.exec(token) ?? [];
  if (name) return method(name);
  // JavaScript's other functions convert a boxed number themselves.
  const [, test] = /^js\/Number\.(is\w+)$/.exec(token) ?? [];
  if (test) return (value: unknown) => method(test)(Number, value);
  const number = readNumber(token);
  return typeof number === "number" ? undefined : (number ?? staticMember(token.replace(packages, "")));
}

const tagged = (token: string): string =>
  readToken(token) === undefined ? token : `#jvm"${token.replace(/["\\]/g, "\\$&")}"`;

/** `around` is the token that opened the form that this one is in. */
function replacementOf(token: string, around: string | undefined, isCode: boolean): string {
  if (!isCode) return /^[-+\d\\]|^#"/.test(token) ? tagged(token) : token;
  if (around?.startsWith("#?") && /^:cljs?$/.test(token)) return token === ":clj" ? ":cljs" : ":clj";
  // The classes that there are need no import, and any other is an error where it is used.
  if (/^\(\s*:import/.test(token) && /^\(\s*ns/.test(around ?? "")) return `#_${token}`;
  if (/^\(\s*import/.test(token) && !around) return `#_${token}`;
  if (token === ".") return "kirke.runtime/dot";
  if (token === "clojure.math" || token.startsWith("clojure.math/")) return token.replace("clojure", "kirke");
  const simple = token.replace(packages, "");
  if (simple === "ExceptionInfo" || Object.hasOwn(exceptions, simple.replace(/\.$/, ""))) return simple;
  return tagged(token);
}

export interface Rewritten {
  code: string;
  /** The column in the original of a position in `code`. The lines are the same. */
  columnOf(line: number, column: number): number;
}

/**
 * Clojure's text as the interpreter must get it: each token that `readToken` has a value for is put behind the tag
 * `#jvm`, and a reader conditional takes its `:clj` branch. An error carries the `offset` of its token.
 */
export function rewrite(text: string, isCode = true): Rewritten {
  const shifts: { end: number; growth: number }[] = [];
  const open: string[] = [];
  let growth = 0;
  const code = text.replace(tokens, (token, offset: number) => {
    const around = open.at(-1);
    if (/^(#\?|[([{])/.test(token)) open.push(token);
    else if (/^[)\]}]/.test(token)) open.pop();
    let replacement: string;
    try {
      replacement = replacementOf(token, around, isCode);
    } catch (error) {
      throw Object.assign(error as Error, { offset });
    }
    growth += replacement.length - token.length;
    if (replacement !== token) shifts.push({ end: offset + token.length + growth, growth });
    return replacement;
  });
  const growthAt = (offset: number): number => shifts.findLast(({ end }) => end <= offset)?.growth ?? 0;
  return {
    code,
    columnOf(line, column) {
      const start = code.split("\n", line - 1).reduce((sum, { length }) => sum + length + 1, 0);
      return column - growthAt(start + column - 1) + growthAt(start);
    },
  };
}
