import { Parser } from "saxen";
import { unreadable } from "../refuse.ts";
import type { Archive } from "./archive.ts";

export interface XmlHandlers {
  /** Names come without their prefix. Attribute values are as written: see `decodeXml`. */
  open?(name: string, attributes: () => Record<string, string>): void;
  close?(name: string): void;
  text?(text: string): void;
}

const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

// The parser's own decoder cuts a character reference above U+FFFF to 16 bits.
function decodeXml(text: string): string {
  if (!text.includes("&")) return text;
  return text.replace(/&(?:#(x[\da-fA-F]{1,6}|\d{1,7})|(amp|lt|gt|quot|apos));/g, (all, number, name) => {
    const code = Number(`0${number}`);
    return name ? entities[name]! : code <= 0x10ffff ? String.fromCodePoint(code) : all;
  });
}

export const encodeXml = (text: string): string => text.replace(/[&<>"\r]/g, (sign) => `&#${sign.charCodeAt(0)};`);

const local = (name: string): string => name.slice(name.indexOf(":") + 1);

/** Parses a part, and pauses after each chunk so that what the handlers gathered can be taken. */
export async function* scanXml(
  archive: Archive,
  part: string,
  handlers: XmlHandlers,
  limit?: number,
): AsyncGenerator<void> {
  const parser = new Parser()
    .on("openTag", (name, attributes) => handlers.open?.(local(name), attributes))
    .on("closeTag", (name) => handlers.close?.(local(name)))
    .on("text", (text) => handlers.text?.(decodeXml(text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text)))
    .on("cdata", (text) => handlers.text?.(text))
    .on("error", (error) => {
      throw unreadable(archive.label, `its ${part} is damaged (${error.message})`);
    });
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let pending = "";
  for await (const chunk of archive.bytes(part, limit)) {
    decoder ??= new TextDecoder(chunk[0] === 0xff ? "utf-16le" : chunk[0] === 0xfe ? "utf-16be" : "utf-8");
    const text = decoder.decode(chunk, { stream: true });
    // The parser scans what it has not finished again with each write, so it is given whole tags.
    const end = text.lastIndexOf(">") + 1;
    if (end > 0) parser.write(pending + text.slice(0, end));
    pending = end > 0 ? text.slice(end) : pending + text;
    if (pending.length > 2 ** 24) throw unreadable(archive.label, `its ${part} has a text of more than 16 MiB`);
    yield;
  }
  parser.write(pending).end();
}

export interface Element {
  name: string;
  parent: string;
  attributes: Record<string, string>;
}

/** The elements of a small part that have these names, with attributes that are decoded and have no prefix. */
export async function elementsOf(archive: Archive, part: string, names: readonly string[]): Promise<Element[]> {
  const found: Element[] = [];
  const path: string[] = [];
  const open: XmlHandlers["open"] = (name, given) => {
    if (names.includes(name)) {
      const attributes = Object.entries(given()).map(([key, value]) => [local(key), decodeXml(value)]);
      found.push({ name, parent: path.at(-1) ?? "", attributes: Object.fromEntries(attributes) });
    }
    path.push(name);
  };
  await Array.fromAsync(scanXml(archive, part, { open, close: () => path.pop() }, 2 ** 26));
  return found;
}
