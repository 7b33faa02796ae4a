import { quoteText } from "../../../../staging/quote.ts";
import type { Column } from "../../../../staging/table.ts";
import { textOf } from "../../../../staging/text.ts";
import { typeInfo } from "../../../../types/logical.ts";
import { checked, type FitRules, type Fitted, fitValue } from "../../schema/fit.ts";
import type { NativeType } from "../../schema/model.ts";
import { baseType, timeKind } from "../../schema/time-types.ts";
import { withMoneyScale } from "./native-types.ts";
import { arrayItems, print } from "./printed.ts";
import type { PostgresServer } from "./transaction.ts";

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
export function fitPostgres(
  reference: string,
  column: Column,
  type: NativeType,
  { scale, point }: PostgresServer["money"],
): Fitted {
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
