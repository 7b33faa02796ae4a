import { Boxed, cljs } from "./core.ts";
import { unsupported } from "./exceptions.ts";

const names = { newline: "\n", space: " ", tab: "\t", return: "\r", backspace: "\b", formfeed: "\f" };
const made = new Map<string, Char>();

/** One UTF-16 unit. ClojureScript would use a string for it. */
export class Char extends Boxed<string> {
  override equiv(other: unknown): boolean {
    if (other !== this.value) return other === this;
    return unsupported(`the character ${this.print(true)} never equals the string "${this}": compare (str character)`);
  }

  override print(readably: boolean): string {
    return readably ? `\\${Object.entries(names).find(([, text]) => text === this.value)?.[0] ?? this}` : this.value;
  }
}

export const charOf = (text: string): Char => made.get(text) ?? made.set(text, new Char(text)).get(text)!;

/** The character that a literal such as `\a`, `\newline` or `\u00e9` stands for. */
export function readChar(literal: string): Char | undefined {
  const name = literal.slice(1);
  if (name.length === 1) return charOf(name);
  if (Object.hasOwn(names, name)) return charOf(names[name as keyof typeof names]);
  if (!/^(u[\da-fA-F]{4}|o[0-7]{1,3})$/.test(name)) return undefined;
  return charOf(String.fromCharCode(Number.parseInt(name.slice(1), name[0] === "u" ? 16 : 8)));
}

/** A string as the collection of its characters, and anything else as it is. */
export const asCollection = (value: unknown): unknown =>
  typeof value === "string" ? cljs("seq", value.split("").map(charOf)) : value;
