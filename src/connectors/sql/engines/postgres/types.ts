import { quoteText } from "../../../../common/quote.ts";
import type { Column } from "../../../../staging/table.ts";
import { isNested, typeInfo } from "../../../../types/logical.ts";
import { textOf } from "../../../../types/text.ts";
import { checked, type FitRules, type Fitted, fitValue } from "../../schema/fit.ts";
import type { NativeType } from "../../schema/model.ts";
import { baseType, timeKind } from "../../schema/time-types.ts";
import { standardTypes, type TypeMap } from "../contract/types.ts";
import { lackOf } from "./adapt.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { builtInType, HOLDS, withMoneyScale } from "./native-types.ts";
import { arrayItems, print } from "./printed.ts";
import type { PostgresServer } from "./transaction.ts";

const integers: Record<string, string> = {
  TINYINT: "smallint",
  UTINYINT: "smallint",
  USMALLINT: "integer",
  UINTEGER: "bigint",
  UBIGINT: "numeric(20,0)",
};

function spell(type: string, origin: NativeType | undefined): string {
  const info = typeInfo(type);
  const { precision, scale } = origin?.numeral ?? {};
  if (precision) return `numeric(${precision},${scale})`;
  if (info.kind === "text" && origin?.length) return `character varying(${origin.length})`;
  if (info.kind === "decimal") return `numeric(${info.precision},${info.scale})`;
  if (info.kind === "timestamp") return `timestamp ${info.zoned ? "with" : "without"} time zone`;
  if (info.kind === "list" && !isNested(info.item)) return `${spell(info.item, undefined)}[]`;
  if (info.kind === "json" || isNested(type)) return "jsonb";
  const known = integers[type] ?? Object.keys(HOLDS).find((name) => HOLDS[name] === type);
  return known ?? (info.kind === "integer" ? "numeric" : "text");
}

const FIELDS: Record<string, (interval: string) => string> = {
  year: (interval) => `${interval} = to_years(year(${interval}))`,
  month: (interval) => `day(${interval}) = 0 and hour(${interval}) = 0 and ${FIELDS.hour!(interval)}`,
  day: (interval) => `hour(${interval}) = 0 and ${FIELDS.hour!(interval)}`,
  hour: (interval) => `minute(${interval}) = 0 and microsecond(${interval}) = 0`,
  minute: (interval) => `microsecond(${interval}) = 0`,
};

/** SQL for whether Postgres keeps all of an interval or a time with a zone, given as text, in a type such as `interval(0)`. */
function keepsDetail(text: string, type: NativeType): string {
  const base = baseType(type);
  const digits = /\((\d)\)/.exec(base)?.[1] ?? 6;
  const field = FIELDS[/\w*$/.exec(base)![0]]?.(`try_cast(${text} as INTERVAL)`) ?? "true";
  return `(not regexp_matches(${text}, '(:\\d\\d\\.\\d{${digits}}0*[1-9])|(?i:\\.\\d{${digits}}0*[1-9]\\d* *s)') and ${field})`;
}

const rules: FitRules = {
  print,
  beyond(reference, column, type) {
    const { kind } = typeInfo(column.type);
    const text = textOf(reference, column.type);
    if (!["text", "float", "json"].includes(kind)) return undefined;
    if (type.numeral?.precision || (type.holds.startsWith("DECIMAL") && !type.item && type.type !== "money"))
      return { is: kind === "float" ? `isnan(${reference})` : `upper(${text}) = 'NAN'`, text: "'NaN'" };
    if (!type.item || kind !== "text") return undefined;
    // An array as Postgres prints it, which may have several dimensions or bounds of its own.
    const item = { name: "", type: "VARCHAR", origin: type.item };
    const { exact = "true" } = fitValue("kirke_item", item, type.item, rules);
    const items = arrayItems(`regexp_replace(${text}, '^[^{]*', '')`);
    const printed = `regexp_full_match(${text}, '(?s)((\\[-?\\d+:-?\\d+\\])+=)?\\{.*\\}')`;
    return { is: `(${printed} and len(list_filter(${items}, lambda kirke_item: not (${exact}))) = 0)`, text };
  },
  holdsText: (value, type) =>
    `not contains(${value}, chr(0))${timeKind(type) ? ` and ${keepsDetail(value, type)}` : ""}`,
};

const reasonFor = (text: string): string | undefined =>
  text.includes("\0") ? "Postgres cannot store a NUL character in text" : undefined;

/** `fitValue`, with the rules of jsonb and of money, whose digits and decimal point are those of the server's locale. */
function fitPostgres(reference: string, column: Column, type: NativeType, server: PostgresServer): Fitted {
  const { scale, point } = server.money;
  const fitted = { ...fitValue(reference, column, withMoneyScale(type, scale), rules), reasonFor };
  if (type.money && point !== ".") {
    const local = (value: string): string => `replace(cast(${value} as VARCHAR), '.', ${quoteText(point)})`;
    return fitted.type.endsWith("[]")
      ? { ...fitted, value: `list_transform(${fitted.value}, lambda amount: ${local("amount")})`, type: "VARCHAR[]" }
      : { ...fitted, value: local(fitted.value), type: "VARCHAR" };
  }
  const text = `cast(${fitted.value} as VARCHAR)`;
  return checked(
    fitted,
    type.type === "jsonb" &&
      `(not contains(${text}, '\\u0000') or not contains(replace(${text}, '\\\\', ''), '\\u0000'))`,
  );
}

export function postgresTypes(catalog: PostgresCatalog): TypeMap {
  const { driver } = catalog;
  /** Whether the database has a user-defined type or can be given it, where that is known. */
  const available = new Map<string, boolean>();
  return {
    ...standardTypes,
    duration: builtInType("interval"),
    anyText: "text",
    async study(columns) {
      /** The types that Kirke cannot make here, each with the notice for a target that lacks it. */
      const notices = new Map<string, string>();
      for (const { name, sql } of columns.flatMap((column) => column.origin?.needs ?? [])) {
        if (available.has(name)) continue;
        const why = await lackOf(catalog, sql);
        if (why) notices.set(name, `not carried: the domain ${name} (${why})`);
        else if (sql) available.set(name, true);
        else
          notices.set(name, `${driver.location.label} has no type ${name}, so a new column holds its values as text`);
      }
      const missing = await catalog.missingTypes([...notices.keys()]);
      for (const name of notices.keys()) available.set(name, !missing.includes(name));
      return missing.map((name) => notices.get(name)!);
    },
    typeFor(column, { roomier }) {
      const { origin } = column;
      if (origin?.engine === "postgres" && (origin.needs ?? []).every(({ name, sql }) => available.get(name) ?? sql))
        return origin;
      // jsonb refuses \u0000, which json keeps.
      if (roomier && spell(column.type, undefined) === "jsonb") return builtInType("json");
      if (roomier && typeInfo(column.type).kind === "timestamp") return builtInType("text");
      return builtInType(spell(column.type, origin));
    },
    fit: (reference, column, type) => fitPostgres(reference, column, type, driver.server),
    unchecked(reference, type) {
      const { holds, numeral, members, domain, type: name } = type.item ?? type;
      if (domain || type.domain) return "true";
      if (holds !== "VARCHAR" || numeral || members || /^(text|character varying|name)\b/.test(name)) return undefined;
      return type.padded && type.length ? `length(${reference}::VARCHAR) <> ${type.length}` : "true";
    },
    canNumber: ({ type }) => ["smallint", "integer", "bigint", "numeric(20,0)"].includes(type.type),
    // Only a type such as citext, or a collation that is named for a column or a domain, can be inexact.
    comparesExactly: (column) => standardTypes.comparesExactly(column) || !(column.collated || column.type.needs),
  };
}
