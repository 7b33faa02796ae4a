import avro, { type ForSchemaOptions, type Schema } from "avsc";
import { rawJson } from "../../common/decimal.ts";
import { stringifyJson } from "../../common/json.ts";
import { plainText, shortestFloat } from "../../common/numerals.ts";
import { isoDate, isoTimestamp } from "../../staging/iso-time.ts";
import { exactLong, isLong } from "./avro-long.ts";

const clock = (micros: bigint): string => isoTimestamp(micros, "").slice("1970-01-01T".length);

function nanoTimestamp(nanos: bigint, zone: string): string {
  const fraction = ((nanos % 10n ** 9n) + 10n ** 9n) % 10n ** 9n;
  const digits = `.${String(fraction).padStart(9, "0")}`.replace(/\.?0*$/, "");
  return isoTimestamp((nanos - fraction) / 1000n, "") + digits + zone;
}

const times = new Map<unknown, (value: bigint) => string>([
  ["time-micros", clock],
  ["timestamp-millis", (value) => isoTimestamp(value * 1000n, "Z")],
  ["timestamp-micros", (value) => isoTimestamp(value, "Z")],
  ["timestamp-nanos", (value) => nanoTimestamp(value, "Z")],
  ["local-timestamp-millis", (value) => isoTimestamp(value * 1000n, "")],
  ["local-timestamp-micros", (value) => isoTimestamp(value, "")],
  ["local-timestamp-nanos", (value) => nanoTimestamp(value, "")],
]);

function decimal(bytes: Buffer, scale = 0): unknown {
  const unscaled = BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString("hex")}`));
  return rawJson(plainText({ unscaled, scale }));
}

/** A logical type that is only ever read. */
function decodedAs<T>(present: (value: T, scale?: number) => unknown): ForSchemaOptions["logicalTypes"][string] {
  return class extends avro.types.LogicalType {
    readonly #scale: number | undefined;

    constructor(schema: Schema, options?: unknown) {
      super(schema, options);
      this.#scale = (schema as { scale?: number }).scale;
    }

    override _fromValue(value: T): unknown {
      return present(value, this.#scale);
    }
  };
}

const logicalTypes = {
  "shortest-float": decodedAs((float: number) => shortestFloat(float)),
  date: decodedAs(isoDate),
  decimal: decodedAs(decimal),
  "time-millis": decodedAs((millis: number) => clock(BigInt(millis) * 1000n)),
};

/** Turns messages of one Avro schema into exact JSON: times as ISO 8601, decimals as numerals and bytes as base64. */
export function avroReader(schema: unknown): (message: Buffer) => string {
  // A message holds every field, so defaults play no part, and `avsc` would try to write them.
  const withoutDefaults = JSON.stringify(schema, (key, value) => (key === "default" ? undefined : value));
  const float = avro.Type.forSchema({ type: "float", logicalType: "shortest-float" } as Schema, { logicalTypes });
  const type = avro.Type.forSchema(JSON.parse(withoutDefaults), {
    logicalTypes,
    typeHook(part) {
      if (part === "float" || (part as { type?: unknown }).type === "float") return float;
      return isLong(part) ? exactLong(times.get((part as { logicalType?: string }).logicalType)) : undefined;
    },
  });
  return (message) => stringifyJson(type.fromBuffer(message));
}
