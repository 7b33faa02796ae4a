import avro from "avsc";
import { KirkeError, messageOf } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { padded, parseDecimal, powerOfTen } from "../../common/numerals.ts";
import type { Column } from "../../staging/table.ts";
import { typeInfo, valueKind } from "../../types/logical.ts";
import { exactLong, isLong } from "./avro-long.ts";

/** A DuckDB type in Avro's terms, and how a value in its TypeScript form becomes what `avsc` takes. */
interface Mapping {
  schema: unknown;
  prepare(value: never): unknown;
}

const NAME = /^[A-Za-z_]\w*$/;
const same = (schema: unknown): Mapping => ({ schema, prepare: (value) => value });
const logical = (type: string, logicalType: string): object => ({ type, logicalType });

/** The units of 10^-digits seconds between 1970 and an ISO date or time. */
function sinceEpoch(iso: string, digits: number): bigint {
  const [, day, clock = "00:00:00", fraction = ""] =
    /^(\d{4}-\d\d-\d\d)(?:T([\d:]{8})(?:\.(\d+))?Z?)?$/.exec(iso) ?? [];
  if (!day) throw new Error(`Avro takes only the years 1 to 9999, and this is ${iso}`);
  const seconds = BigInt(Date.parse(`${day}T${clock}Z`) / 1000);
  return seconds * 10n ** BigInt(digits) + BigInt(fraction.padEnd(digits, "0"));
}

/** A decimal as Avro holds it: its digits with no point, in big-endian two's complement. */
function decimalBytes(value: unknown, scale: number): Buffer {
  const number = padded(parseDecimal(String(value))!, scale);
  const unscaled = number.unscaled / powerOfTen(number.scale - scale);
  const length = ((unscaled < 0 ? ~unscaled : unscaled).toString(2).length >> 3) + 1;
  const hex = BigInt.asUintN(length * 8, unscaled).toString(16);
  return Buffer.from(hex.padStart(length * 2, "0"), "hex");
}

function decimal(precision: number, scale: number): Mapping {
  const schema = { ...logical("bytes", "decimal"), precision, scale };
  return { schema, prepare: (value) => decimalBytes(value, scale) };
}

function optional({ schema, prepare }: Mapping): Mapping {
  return { schema: ["null", schema], prepare: (value) => (value === null ? null : prepare(value)) };
}

function record(columns: readonly Column[], name: string, nextName: () => string): Mapping {
  const fields = columns.map(({ name, type, required }) => {
    if (!NAME.test(name) || name === "__proto__") {
      throw new KirkeError("data", `"${name}" cannot name an Avro field: only letters, digits and _ are allowed`, {
        column: name,
        hint: "Rename it in sql`…`.",
      });
    }
    const mapping = mappingOf(type, nextName);
    return { name, fallback: required ? undefined : null, ...(required ? mapping : optional(mapping)) };
  });
  const declared = fields.map(({ name, schema, fallback }) => ({ name, type: schema, default: fallback }));
  const prepare = (row: Record<string, never>): unknown => {
    const prepared: Record<string, unknown> = {};
    for (const { name, prepare } of fields) {
      try {
        prepared[name] = prepare(row[name]!);
      } catch (error) {
        throw new KirkeError("data", messageOf(error), { column: name });
      }
    }
    return prepared;
  };
  return { schema: { type: "record", name, fields: declared }, prepare };
}

function mappingOf(type: string, nextName: () => string): Mapping {
  const info = typeInfo(type);
  switch (info.kind) {
    case "boolean":
      return same("boolean");
    case "float":
      return same(type === "FLOAT" ? "float" : "double");
    case "integer":
      if (info.digits > 20) break;
      if (type === "UBIGINT") return decimal(20, 0);
      return type === "BIGINT" || type === "UINTEGER" ? { schema: "long", prepare: BigInt } : same("int");
    case "decimal":
      return decimal(info.precision, info.scale);
    case "blob":
      return { schema: "bytes", prepare: (bytes: Uint8Array) => Buffer.from(bytes) };
    case "uuid":
      return same(logical("string", "uuid"));
    case "date":
      return { schema: logical("int", "date"), prepare: (iso: string) => Number(sinceEpoch(iso, 0)) / 86_400 };
    case "time":
      return { schema: logical("long", "time-micros"), prepare: (iso: string) => sinceEpoch(`1970-01-01T${iso}`, 6) };
    case "timestamp": {
      const [unit, digits] = info.digits > 6 ? ["nanos", 9] : ["micros", 6];
      const schema = logical("long", `${info.zoned ? "" : "local-"}timestamp-${unit}`);
      return { schema, prepare: (iso: string) => sinceEpoch(iso, digits) };
    }
    case "list": {
      const { schema, prepare } = optional(mappingOf(info.item, nextName));
      return { schema: { type: "array", items: schema }, prepare: (items: never[]) => items.map(prepare) };
    }
    case "map": {
      const { schema, prepare } = optional(mappingOf(info.value, nextName));
      const values = (map: Record<string, never>): unknown =>
        Object.fromEntries(Object.entries(map).map(([key, value]) => [key, prepare(value)]));
      return { schema: { type: "map", values: schema }, prepare: values };
    }
    case "struct":
      return record(info.fields, nextName(), nextName);
  }
  return { schema: "string", prepare: valueKind(type) === "any" ? (value) => stringifyJson(value) : String };
}

export interface AvroWriter {
  /** The schema, as plain data. */
  schema: unknown;
  /** Throws a `KirkeError` that names the column if a value does not fit. */
  encode(row: object): Buffer;
}

/** The Avro record for a table's rows. A column that is not `required` is a union with null, its default. */
export function avroWriter(columns: readonly Column[], fullName: string): AvroWriter {
  if (!fullName.split(".").every((part) => NAME.test(part))) {
    throw new KirkeError("usage", `schemaName is not an Avro name: "${fullName}"`, {
      hint: 'Write it as "com.example.Order".',
    });
  }
  let nested = 0;
  const mapping = record(columns, fullName, () => `${fullName}_${++nested}`);
  const schema = JSON.parse(JSON.stringify(mapping.schema));
  const type = avro.Type.forSchema(schema, { typeHook: (part) => (isLong(part) ? exactLong() : undefined) });
  return { schema, encode: (row) => type.toBuffer(mapping.prepare(row as never)) };
}
