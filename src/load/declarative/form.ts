import { type Decimal, exactNumber } from "../../common/decimal.ts";
import { KirkeError } from "../../common/error.ts";
import { parseDecimal } from "../../common/numerals.ts";
import type { Site } from "../../common/site.ts";
import { suggest } from "../../common/suggest.ts";
import type { ValueType } from "./value-types.ts";

export interface Atom {
  kind: "atom";
  site: Site;
  value: string | number | bigint | Decimal | boolean | null;
  /** Written as a word and not in quotes: an EDN keyword or symbol, or a plain YAML scalar. */
  bare?: boolean;
  /** A YAML number as it was written, for the places that want text. */
  source?: string;
  type?: ValueType;
}

export interface ListForm {
  kind: "list";
  site: Site;
  items: Form[];
}

export interface MapForm {
  kind: "map";
  site: Site;
  entries: [key: Form, value: Form][];
}

/** What an EDN or YAML file says, and where it says it. */
export type Form = Atom | ListForm | MapForm;

/** A deeper file is refused, so that nothing that walks it can overflow the stack. */
export const MAX_DEPTH = 200;

export function refuse({ site }: { site: Site }, message: string, hint?: string): never {
  throw new KirkeError("usage", message, { site, hint });
}

/** `#env NAME` and `#param name` (in YAML `!env` and `!param`) are short for a map with that one key. */
export function reference(tag: string, value: Form, site: Site): MapForm {
  if (tag !== "env" && tag !== "param") refuse({ site }, `${tag} is not a known tag`, suggest(tag, ["env", "param"]));
  return { kind: "map", site, entries: [[{ kind: "atom", site, value: tag, bare: true }, value]] };
}

/** A number with the type that its spelling gives it in EDN. */
export function numberAtom(numeral: string, site: Site, suffix?: string): Atom {
  const atom: Atom = { kind: "atom", site, value: exactNumber(numeral) };
  if (suffix === "M") return { ...atom, type: { kind: "decimal", scale: parseDecimal(numeral)!.scale } };
  return /[.e]/i.test(numeral) ? { ...atom, type: { kind: "double" } } : atom;
}

export const isWord = (form: Form | undefined): form is Atom & { bare: true } =>
  form?.kind === "atom" && form.bare === true;

export const isNil = (form: Form): boolean => form.kind === "atom" && form.value === null;

export function textOf(form: Form, what: string): string {
  if (form.kind === "atom" && form.value !== null && typeof form.value !== "boolean")
    return form.source ?? String(form.value);
  return refuse(form, `${what} must be text, but it is ${form.kind === "atom" ? form.value : `a ${form.kind}`}`);
}

/** A key, an id or one of a set of choices. YAML may spell it with EDN's colon. */
export function nameOf(form: Form, what: string): string {
  const text = textOf(form, what);
  return form.kind === "atom" && form.bare ? text.replace(/^:/, "") : text;
}

export function choiceOf<T extends string>(form: Form, what: string, choices: readonly T[]): T {
  const name = nameOf(form, what) as T;
  return choices.includes(name) ? name : refuse(form, `"${name}" is not ${what}`, suggest(name, choices));
}

export function flagOf(form: Form, what: string): boolean {
  if (form.kind === "atom" && typeof form.value === "boolean") return form.value;
  return refuse(form, `${what} must be true or false`);
}

/** A list's items. A lone item stands for a list of one. */
export function itemsOf(form: Form | undefined): Form[] {
  if (!form || isNil(form)) return [];
  return form.kind === "list" ? form.items : [form];
}

export function entriesOf(form: Form | undefined, what: string): MapForm["entries"] {
  if (!form || isNil(form)) return [];
  return form.kind === "map" ? form.entries : refuse(form, `${what} must be a map`);
}

export const camelCase = (name: string): string =>
  name.replace(/\?$/, "").replace(/(?<=[^-])-([a-z])/g, (_all, letter: string) => letter.toUpperCase());

export const kebabCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

export type Fields = Partial<Record<string, Form>>;

// These keys have several equivalent spellings, which a file may list one after another.
const repeatable = ["logic", "value"];

/** A map's values by their keys in camelCase. A key that is not in `known`, or that comes twice, is refused. */
export function fieldsOf(form: Form | undefined, what: string, known: readonly string[]): Fields {
  const fields: Fields = {};
  for (const [key, value] of entriesOf(form, what)) {
    const given = nameOf(key, "a key");
    const name = camelCase(given);
    if (!known.includes(name)) refuse(key, `${what} has no key "${given}"`, suggest(given, known.map(kebabCase)));
    if (fields[name] && !repeatable.includes(name)) refuse(key, `${what} has the key "${given}" twice`);
    fields[name] = value;
  }
  return fields;
}

/** One value of a map, before it is known which keys the map may have. */
export function fieldOf(form: Form, name: string): Form | undefined {
  if (form.kind !== "map") return undefined;
  return form.entries.find(([key]) => camelCase(nameOf(key, "a key")) === name)?.[1];
}
