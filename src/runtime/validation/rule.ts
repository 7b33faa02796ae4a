import { KirkeError } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { quoteName, quoteText } from "../../common/quote.ts";
import { suggest } from "../../common/suggest.ts";
import { parseSchemaType } from "../../graph/schema.ts";
import type { Rule } from "../../graph/trigger.ts";
import type { Staging } from "../../staging/staging.ts";
import type { Table } from "../../staging/table.ts";
import { convert } from "../../types/convert.ts";
import { isNumeric, typeInfo, valueKind } from "../../types/logical.ts";
import { jsonOf, lambdaName, textOf } from "../../types/text.ts";
import { type RowCheck, shown } from "./validate-rows.ts";

interface Operand {
  sql: string;
  type: string;
}

const wording: Record<Rule["predicate"], string> = {
  contains: "contain",
  equals: "equal",
  "not-equals": "not equal",
  "equals-greater": "be at least",
  "equals-less": "be at most",
  min: "have a size of at least",
  max: "have a size of at most",
};

function subjectOf({ columns, scalar }: Table, { column }: Rule): Operand {
  const [head = "", ...path] =
    column === undefined ? [] : columns.some(({ name }) => name === column) ? [column] : column.split(".");
  const found = column === undefined && scalar ? columns[0] : columns.find(({ name }) => name === head);
  if (!found) {
    const names = columns.map(({ name }) => name);
    const message =
      column === undefined
        ? "the validator needs a `column`"
        : `the validator's column "${column}" is not among the rows'`;
    throw new KirkeError("usage", message, { hint: suggest(head, names) });
  }
  const sql = quoteName(found.name);
  if (path.length === 0) return { sql, type: found.type };
  const pointer = path.map((key) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
  return { sql: `json_extract(${jsonOf(sql, found.type)}, ${quoteText(pointer)})`, type: "JSON" };
}

/** The value in another type, or NULL where it has no exact one. */
function as({ sql, type }: Operand, to: string): Operand {
  const { value, exact } = convert(sql, type, to, "declared");
  return { sql: exact ? `(case when ${exact} then ${value} end)` : value, type: to };
}

function compare(staging: Staging, subject: Operand, operator: string, value: unknown, typed: boolean): string {
  const text = typeof value === "string" ? value : value instanceof Date ? value.toISOString() : stringifyJson(value);
  const bound = { sql: `cast(${staging.bind(text)} as VARCHAR)`, type: "VARCHAR" };
  const kind = valueKind(subject.type);
  const isNumber = typeof value !== "string" && /^-?\d/.test(text) && !(value instanceof Date);
  // A day lies before or after a moment, though neither is exactly the other's type.
  if (subject.type === "DATE" && /^\d{4}-\d\d-\d\d[T ]/.test(text))
    return `${subject.sql} ${operator} try_cast(${bound.sql} as TIMESTAMPTZ)`;
  if (kind === "nested") return `${as(subject, "VARCHAR").sql} ${operator} ${bound.sql}`;
  const loose = !typed && (kind === "any" || subject.type === "VARCHAR");
  if (!(loose ? isNumber : kind === "number"))
    return `${kind === "any" ? as(subject, "VARCHAR").sql : subject.sql} ${operator} ${as(bound, kind === "any" ? "VARCHAR" : subject.type).sql}`;
  // Numbers compare exactly in a type that holds both, and as doubles where there is none, such as 5 with 4.5.
  const exactType = loose ? "DECIMAL(38,10)" : subject.type;
  const double = ({ sql, type }: Operand): string => `try_cast(${isNumeric(type) ? sql : textOf(sql, type)} as DOUBLE)`;
  const compared = `coalesce(${as(subject, exactType).sql} ${operator} ${as(bound, exactType).sql}, ${double(subject)} ${operator} ${double(bound)})`;
  // DuckDB puts NaN above every number.
  return operator === ">=" && !/INT|DECIMAL/.test(subject.type)
    ? `(${compared} and not isnan(${double(subject)}))`
    : compared;
}

function contains(staging: Staging, subject: Operand, value: unknown): string {
  const info = typeInfo(subject.type);
  const inList = (list: string, type: string): string => {
    const item = lambdaName(list);
    return `len(list_filter(${list}, lambda ${item}: ${compare(staging, { sql: item, type }, "=", value, false)})) > 0`;
  };
  if (info.kind === "list") return inList(subject.sql, info.item);
  const inText = `contains(${textOf(subject.sql, subject.type)}, cast(${staging.bind(typeof value === "string" ? value : stringifyJson(value))} as VARCHAR))`;
  return info.kind === "json"
    ? `(case when json_type(${subject.sql}) = 'ARRAY' then ${inList(`try_cast(${subject.sql} as JSON[])`, "JSON")} else ${inText} end)`
    : inText;
}

/** What `min` and `max` bound: a number or a time itself, and the length of a text, a list or bytes. */
function sizeOf({ sql, type }: Operand): Operand {
  const { kind } = typeInfo(type);
  const length = (expression: string): Operand => ({ sql: expression, type: "DOUBLE" });
  if (kind === "text" || kind === "list") return length(`length(${sql})`);
  if (type === "UUID" || type.startsWith("ENUM")) return length(`length(${textOf(sql, type)})`);
  if (kind === "blob") return length(`octet_length(${sql})`);
  if (kind !== "json") return { sql, type };
  return length(
    `(case json_type(${sql}) when 'ARRAY' then json_array_length(${sql}) when 'VARCHAR' then length(${textOf(sql, type)}) else try_cast(${textOf(sql, type)} as DOUBLE) end)`,
  );
}

/** A stock rule as SQL. A missing value passes only `not-equals` and `equals: null`. */
export function ruleCheck(staging: Staging, table: Table, rule: Rule): RowCheck {
  const { predicate, value, column } = rule;
  const original = subjectOf(table, rule);
  const subject = rule.type ? as(original, parseSchemaType(rule.type).type) : original;
  const test = (left: Operand, operator: string): string =>
    compare(staging, left, operator, value, rule.type !== undefined);
  const equals = (): string =>
    value === null ? `${textOf(subject.sql, subject.type)} is null` : `coalesce(${test(subject, "=")}, false)`;
  const conditions: Record<Rule["predicate"], () => string> = {
    contains: () => contains(staging, subject, value),
    equals,
    "not-equals": () => `not (${equals()})`,
    "equals-greater": () => test(subject, ">="),
    "equals-less": () => test(subject, "<="),
    min: () => test(sizeOf(subject), ">="),
    max: () => test(sizeOf(subject), "<="),
  };
  const measured = sizeOf(subject).sql !== subject.sql;
  const must = measured ? wording[predicate] : wording[predicate].replace("have a size of", "be");
  const reason = `${quoteText(`${column ?? "the value"} must ${must} ${stringifyJson(value)}, but is `)} || ${shown(original.sql, original.type)}`;
  return { holds: `coalesce(${conditions[predicate]()}, false)`, reason, column };
}
