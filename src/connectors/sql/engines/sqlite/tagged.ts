// A column can mix integers, reals, text and blobs, and a logical type holds one kind. For a SQLite target, a companion
// column has each value as text, behind a letter for its kind.

export function tagged(value: unknown): string | null {
  if (value instanceof Uint8Array) return `b${Buffer.from(value).toString("hex")}`;
  if (typeof value === "number") return Object.is(value, -0) ? "r-0" : `r${value}`;
  return value === null ? null : `${typeof value === "bigint" ? "i" : "t"}${value}`;
}

const parsers = { b: (hex: string) => Buffer.from(hex, "hex"), r: Number, i: BigInt, t: String };

export const untagged = (text: unknown): unknown =>
  typeof text === "string" ? parsers[text[0] as keyof typeof parsers](text.slice(1)) : null;
