import { readFileSync } from "node:fs";
import type { Site } from "../common/site.ts";
import { secretsIn } from "../graph/credentials.ts";
import { mask } from "../runtime/secrets/secrets.ts";

const url = /[a-z][a-z\d+]{1,15}:\/\/[^\s"'`]+/gi;
const secretName =
  /(?:password|passphrase|pwd|secret|token|bearer|basic|credentials?|auth(?:orization)?|cookie|(?:api|access|private)[-_]?key)["']?\s*[:=]/i;
const quoted = /(["'`])(?:\\.|(?!\1).)*\1/g;
const WIDEST = 160;

/** Events are masked, but the source is read afresh: hide what is written in it as a credential. */
function withoutCredentials(line: string, file: string): string {
  const isYaml = /\.ya?ml$/.test(file);
  const literals = [...line.matchAll(quoted)].map(([literal]) => literal.slice(1, -1));
  const plain = isYaml ? line.split(/: |[[{]|, |^\s*- /).map((part) => part.trim()) : [];
  const secrets = [...(line.match(url) ?? []), ...literals, ...plain].flatMap(secretsIn);
  const code = secrets.reduce((text, secret) => text.replaceAll(secret, "***"), line);
  const words = code.replace(url, (address) => " ".repeat(address.length));
  const from = /secret"?:? +true/.test(words) ? 0 : words.search(secretName);
  if (from < 0) return code;
  if (isYaml) return code.slice(0, from) + code.slice(from).replace(/: .*/, ": ***");
  return code.replace(quoted, (literal, quote: string, at: number) => {
    const end = at + literal.length;
    return end > from && code[end] !== ":" ? `${quote}***${quote}` : literal;
  });
}

/** A line of the user's code, cut to fit, and what precedes the column in it. */
export interface SourceLine {
  text: string;
  before?: string;
}

/** Undefined if the line is no longer there. */
export function sourceLine({ file, line, column }: Site): SourceLine | undefined {
  let whole: string | undefined;
  try {
    whole = readFileSync(file, "utf8").split(/\r?\n/)[line - 1];
  } catch {
    return undefined;
  }
  if (!whole?.trim() || whole.length > 10_000) return undefined;
  const safe = withoutCredentials(mask(whole), file);
  const at = column !== undefined && safe.startsWith(whole.slice(0, column - 1)) ? column - 1 : undefined;
  const indent = safe.search(/\S/);
  const start = at !== undefined && at - indent > WIDEST - 20 ? at - WIDEST / 2 : indent;
  const lead = start > indent ? "…" : "";
  return {
    text: lead + safe.slice(start, start + WIDEST) + (safe.length > start + WIDEST ? "…" : ""),
    before: at === undefined ? undefined : lead + safe.slice(start, at),
  };
}
