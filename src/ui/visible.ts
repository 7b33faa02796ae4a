// Besides C0, DEL and C1: the line separators, and the marks that reorder the text after them.
const obeyed = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const named: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

const unicodeEscape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

function escaped(character: string): string {
  const code = character.charCodeAt(0);
  return named[character] ?? (code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : unicodeEscape(character));
}

/** Text as one line that a terminal shows and does not obey: control characters become `\n`, `\x1b` and the like. */
export function visible(text: string): string {
  return text.replace(obeyed, escaped);
}

/** As `visible`, for prose: line breaks divide it, and a tab is two spaces. */
export function visibleLines(text: string): string[] {
  return text.split(/\r?\n/).map((line) => visible(line.replaceAll("\t", "  ")));
}

/** The same value for a line of JSON, with the control characters that JSON allows escaped too. */
export function visibleJson(line: string): string {
  return line.replace(obeyed, unicodeEscape);
}

/** At most `length` characters of a text, with `…` where it was cut. */
export function clipped(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
}
