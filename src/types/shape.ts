import { Decimal } from "../common/decimal.ts";
import { keyOrderOf, orderedKeys } from "../common/key-order.ts";
import { isPlainObject } from "../graph/nested-tasks.ts";
import { uniqueNames } from "../staging/table.ts";
import { structType, typeInfo, valueKind } from "./logical.ts";

export const DEEPEST_NESTING = 200;
const DEEPEST_TYPE = 8;
const WIDEST_STRUCT = 200;

type Kind = "null" | "BIGINT" | "DOUBLE" | "VARCHAR" | "BOOLEAN" | "BLOB" | "list" | "struct" | "JSON";

/** A value that no table can hold. The message says what it is. */
export class NotData extends Error {}

export const HALF_A_PAIR = "text with half of a surrogate pair";

export function describeValue(value: unknown): string {
  const name = typeof value === "object" ? (value?.constructor?.name ?? "object") : typeof value;
  return `${/^[aeiou]/i.test(name) ? "an" : "a"} ${name}`;
}

/** Maps, promises, classes with private fields and the like keep their content where listing their keys does not find it. */
export const hasHiddenContent = (value: object): boolean =>
  Object.prototype.toString.call(value) !== "[object Object]" ||
  (!isPlainObject(value) && Object.keys(value).length === 0);

/**
 * What the nested values of one column have in common. Objects make a STRUCT only if all have the same keys in the same
 * order, so that no key is ever added to a value; anything irregular is JSON.
 */
export class Shape {
  /** Some value needs more than `JSON.stringify`. */
  special = false;
  /** Some number has more digits than DuckDB's JSON functions keep. */
  long = false;
  #kind: Kind = "null";
  /** Some integer here is one that a DOUBLE would round. */
  #big = false;
  #keys: string[] = [];
  #members: Shape[] = [];

  #saw(kind: Kind): void {
    if (kind === this.#kind) return;
    const numeric = (kind === "DOUBLE" || kind === "BIGINT") && (this.#kind === "DOUBLE" || this.#kind === "BIGINT");
    this.#kind = this.#kind === "null" ? kind : numeric ? "DOUBLE" : "JSON";
  }

  /** Takes in one value, noting its findings on `root`. Throws `NotData`. */
  add(value: unknown, root: Shape = this, depth = 0): void {
    if (value === null || value === undefined) return;
    if (typeof value === "string") {
      if (!value.isWellFormed()) throw new NotData(HALF_A_PAIR);
      this.#saw("VARCHAR");
    } else if (typeof value === "boolean") this.#saw("BOOLEAN");
    else if (typeof value === "number") {
      const signedZero = Object.is(value, -0);
      root.special ||= signedZero || !Number.isFinite(value);
      this.#saw(Number.isSafeInteger(value) && !signedZero ? "BIGINT" : "DOUBLE");
    } else if (typeof value === "bigint" || value instanceof Decimal) {
      root.special = true;
      root.long ||= typeof value !== "bigint";
      this.#big ||= typeof value === "bigint" && !Number.isSafeInteger(Number(value));
      this.#saw(typeof value === "bigint" && BigInt.asIntN(64, value) !== value ? "JSON" : "BIGINT");
    } else if (typeof value !== "object") throw new NotData(describeValue(value));
    else if (depth > DEEPEST_NESTING)
      throw new NotData(`a value that holds itself or is over ${DEEPEST_NESTING} levels deep`);
    else if (Array.isArray(value)) this.#addList(value, root, depth + 1);
    else if (value instanceof Uint8Array) {
      root.special = true;
      this.#saw("BLOB");
    } else if (typeof (value as Date).toJSON === "function") {
      if (value instanceof Date && Number.isNaN(value.getTime())) throw new NotData("an invalid Date");
      this.add((value as Date).toJSON(), root, depth + 1);
    } else if (hasHiddenContent(value)) throw new NotData(describeValue(value));
    else this.#addObject(value as Record<string, unknown>, root, depth + 1);
  }

  #addList(items: unknown[], root: Shape, depth: number): void {
    this.#saw(depth > DEEPEST_TYPE ? "JSON" : "list");
    this.#members[0] ??= new Shape();
    for (const item of items) this.#members[0].add(item, root, depth);
  }

  #addObject(object: Record<string, unknown>, root: Shape, depth: number): void {
    // JSON leaves out a key whose value is undefined.
    const ordered = keyOrderOf(object) !== undefined;
    root.special ||= ordered;
    const keys = (ordered ? orderedKeys(object) : Object.keys(object)).filter((key) => object[key] !== undefined);
    if (this.#kind === "null") {
      const usable =
        keys.length > 0 &&
        keys.length <= WIDEST_STRUCT &&
        uniqueNames(keys).every((name, index) => name === keys[index]);
      this.#kind = usable && depth <= DEEPEST_TYPE ? "struct" : "JSON";
      this.#keys = keys;
    } else if (
      this.#kind !== "struct" ||
      keys.length !== this.#keys.length ||
      keys.some((key, index) => key !== this.#keys[index])
    ) {
      this.#kind = "JSON";
    }
    for (let index = 0; index < keys.length; index++) {
      const slot = this.#kind === "struct" ? index : 0;
      this.#members[slot] ??= new Shape();
      this.#members[slot].add(object[keys[index]!], root, depth);
    }
  }

  /** False where `type` would take text for bytes or NaN, or those for text: in JSON they look alike. */
  suits(type: string): boolean {
    const info = typeInfo(type);
    if (this.#kind === "null" || this.#kind === "JSON" || valueKind(type) === "any") return true;
    if (this.#kind === "list") return info.kind === "list" && this.#members[0]!.suits(info.item);
    if (this.#kind !== "struct") return valueKind(type) === valueKind(this.#kind);
    if (info.kind === "map") return this.#members.every((member) => member.suits(info.value));
    return (
      info.kind === "struct" &&
      info.fields.every((field) => this.#members[this.#keys.indexOf(field.name)]?.suits(field.type))
    );
  }

  /** The DuckDB type that holds every value seen. */
  type(): string {
    if (this.long || (this.#big && this.#kind === "DOUBLE")) return "JSON";
    if (this.#kind === "list") return `${this.#members[0]!.type()}[]`;
    if (this.#kind === "struct")
      return structType(this.#keys.map((name, index) => ({ name, type: this.#members[index]!.type() })));
    return this.#kind === "null" ? "VARCHAR" : this.#kind;
  }
}
