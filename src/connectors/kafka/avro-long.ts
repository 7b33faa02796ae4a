import avro, { type Type } from "avsc";

export function isLong(schema: unknown): boolean {
  return schema === "long" || (schema as { type?: unknown }).type === "long";
}

/** Avro's `long` as a bigint, where `avsc` stops at 53 bits. A decoded one passes through `present`. */
export function exactLong(present: (value: bigint) => unknown = (value) => value): Type {
  return avro.types.LongType.__with({
    fromBuffer: (bytes: Buffer) => present(bytes.readBigInt64LE()),
    toBuffer(value: bigint): Buffer {
      const bytes = Buffer.allocUnsafe(8);
      bytes.writeBigInt64LE(value);
      return bytes;
    },
    fromJSON: BigInt,
    toJSON: Number,
    isValid: (value: unknown) => typeof value === "bigint",
    compare: (a: bigint, b: bigint) => Math.sign(Number(a - b)),
  });
}
