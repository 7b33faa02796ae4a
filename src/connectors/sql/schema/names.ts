import { hash } from "node:crypto";
import { crc32 } from "node:zlib";
import { KirkeError } from "../../../common/error.ts";
import { suggest } from "../../../common/suggest.ts";
import { shortList } from "../../../common/wording.ts";
import type { TableName } from "./model.ts";

/** A name of at most `limit` by `measure`. A longer one keeps its start and ends in a hash of the whole. */
function shortened(name: string, limit: number, measure: (text: string) => number): string {
  if (measure(name) <= limit) return name;
  const kept = [...name].slice(0, limit);
  while (measure(kept.join("")) > limit - 9) kept.pop();
  return `${kept.join("")}_${crc32(name).toString(16).padStart(8, "0")}`;
}

/** What a new table is called until its write commits, where it cannot be made in that write's own transaction. */
export const BUILDING = /^kirke_new_[0-9a-f]{24}$/;
export const workName = (table: string): string => `kirke_new_${hash("sha256", table).slice(0, 24)}`;

// A dialect's `fitName` is one of these two. A comparison knows both, since a table may have been in any engine.

/** At most 63 bytes. */
export const fitNameToBytes = (name: string): string => shortened(name, 63, Buffer.byteLength);

/** At most 64 characters, none beyond U+FFFF, and no space at the end. */
export function fitNameToCharacters(name: string): string {
  const allowed = name.replace(/[\u{10000}-\u{10ffff}]| $/gu, (letter) => `_${letter.codePointAt(0)!.toString(16)}`);
  return shortened(allowed, 64, (text) => text.length);
}

/** The item with this name, or else the only one that has it in another letter case. */
export function named<T extends { name: string }>(items: readonly T[], name: string): T | undefined {
  const exact = items.find((item) => item.name === name);
  if (exact) return exact;
  const alike = items.filter((item) => item.name.toLowerCase() === name.toLowerCase());
  return alike.length === 1 ? alike[0] : undefined;
}

export const namesOf = (items: readonly { name: string }[]): string[] => items.map(({ name }) => name);

export const quoted = (names: readonly string[]): string => names.map((name) => `"${name}"`).join(", ");

/** The error for a name that none of the items has. */
export function unknownName(message: string, name: string, items: readonly { name: string }[]): KirkeError {
  return new KirkeError("usage", message, { hint: suggest(name, [...new Set(namesOf(items))]) });
}

export function noSuchTable(name: string, label: string, tables: readonly TableName[]): KirkeError {
  const hint = suggest(name, namesOf(tables)) ?? "It has no tables.";
  return new KirkeError("usage", `${label} has no table "${name}"`, { hint });
}

/** A table's name without its schema. */
export const ownName = ({ name, schema }: TableName): string => name.slice(schema ? schema.length + 1 : 0);

/** Splits `sales.orders` for an engine with schemas. A name such as `export.2024` is left whole. */
export function splitName(name: string, schema: string | undefined): { schema?: string; table: string } {
  const prefix = schema ?? /^([\p{L}_][\p{L}\d_$]*)\.[\p{L}_][^.]*$/u.exec(name)?.[1];
  return prefix && name.startsWith(`${prefix}.`)
    ? { schema: prefix, table: name.slice(prefix.length + 1) }
    : { table: name };
}

/** Puts what was being done in front of an expected failure's message. */
export async function explaining<T>(what: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (
      error instanceof KirkeError &&
      error.code !== "interrupted" &&
      !/^cannot (read|write|open|connect) /.test(error.message)
    ) {
      error.message = `${what}: ${error.message}`;
    }
    throw error;
  }
}

/** Matches two lists by name, allowing for letter case and for a name that a copy had to shorten. */
export function pairByName<T extends { name: string }>(
  a: readonly T[],
  b: readonly T[],
): { pairs: [T, T][]; onlyInA: T[]; onlyInB: T[] } {
  const partners = new Map<T, T>();
  const free = new Set(b);
  const spellings = [(name: string) => name, (name: string) => name.toLowerCase(), fitNameToBytes, fitNameToCharacters];
  for (const spell of spellings) {
    const bySpelling = new Map([...free].map((item) => [spell(item.name), item]));
    for (const item of a) {
      const partner = partners.has(item) ? undefined : bySpelling.get(spell(item.name));
      if (partner && free.delete(partner)) partners.set(item, partner);
    }
  }
  const pairs = a.flatMap((item): [T, T][] => (partners.has(item) ? [[item, partners.get(item)!]] : []));
  return { pairs, onlyInA: a.filter((item) => !partners.has(item)), onlyInB: [...free] };
}

/** The first five names in quotes, and the number of any others. */
export const quotedFew = (names: readonly string[]): string => shortList(names.map((name) => `"${name}"`));
