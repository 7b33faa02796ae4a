import { type Form, isNil, isWord, itemsOf, nameOf, refuse, textOf } from "./form.ts";
import type { ExpressionWriter } from "./honeysql-expression.ts";

type Write = (sql: ExpressionWriter, operands: [Form, Form, Form, ...Form[]], name: string, form: Form) => string;
type Syntax = [least: number, most: number, write: Write];

export function sqlWords(name: string): string {
  return name.replaceAll("-", " ").toUpperCase();
}

/** Words that go into the SQL as they are. */
export function keywordOf(form: Form, what: string): string {
  const name = nameOf(form, what);
  return /^[a-z](-?\w)*$/i.test(name) ? sqlWords(name) : refuse(form, `"${name}" is not ${what}`);
}

export function pairsOf(form: Form, items: readonly Form[], complaint: string): [Form, Form][] {
  if (items.length === 0 || items.length % 2) refuse(form, complaint);
  return items.flatMap((item, at): [Form, Form][] => (at % 2 ? [] : [[item, items[at + 1]!]]));
}

/** A type, as in `:text`, `"decimal(9,2)"` or `[:decimal 9 2]`. */
function typeOf(sql: ExpressionWriter, form: Form): string {
  const [head = form, ...sizes] = itemsOf(form);
  const name = nameOf(head, "a type");
  if (form.kind === "list" && name === "raw") return sql.expression(form);
  const digits = sizes.map((size) => textOf(itemsOf(size).at(-1) ?? size, "a size"));
  const type = name.replace(/^'/, "") + (digits.length > 0 ? `(${digits.join(", ")})` : "");
  if (!/^[a-z][\w .-]*(\(\d+(, ?\d+)?\))?(\[\])*$/i.test(type)) refuse(form, `"${type}" is not a type`);
  return sqlWords(type);
}

const junction: Write = (sql, operands, name) => {
  const conditions = operands.filter((operand) => !isNil(operand));
  if (conditions.length === 0) return name === "and" ? "(1 = 1)" : "(1 = 0)";
  return `(${sql.list(conditions, ` ${sqlWords(name)} `)})`;
};

const cases: Write = (sql, operands, name, form) => {
  const subject = name === "case" ? [] : [sql.expression(operands[0])];
  const pairs = pairsOf(form, operands.slice(subject.length), `${name} takes pairs of a condition and a value`);
  const arms = pairs.map(([test, value]) => {
    const otherwise = isWord(test) && nameOf(test, "a condition") === "else";
    return `${otherwise ? "ELSE" : `WHEN ${sql.expression(test)} THEN`} ${sql.expression(value)}`;
  });
  return `(CASE ${[...subject, ...arms].join(" ")} END)`;
};

const qualified: Write = (sql, operands, name, form) => {
  const allowed = name === "filter" ? "filter" : "order";
  return pairsOf(form, operands, `${name} takes pairs of a call and a map`)
    .map(([call, clauses]) => `${sql.expression(call)} ${sqlWords(name)} (${sql.clauses(clauses, allowed)})`)
    .join(", ");
};

const over: Write = (sql, operands) =>
  operands
    .map((operand) => {
      const [call, window, alias, extra] = operand.kind === "list" ? operand.items : [];
      if (!call || extra) refuse(operand, "over takes vectors of a call, a window and an optional alias");
      const start = `${sql.expression(call)} OVER`;
      const spec = !window || isNil(window) ? "()" : window.kind === "map" ? `(${sql.clauses(window, "window")})` : "";
      return `${start} ${spec || sql.name(window!)}${alias ? ` AS ${sql.alias(alias)}` : ""}`;
    })
    .join(", ");

const array: Write = (sql, [items, type]) => {
  if (items.kind === "map") return `ARRAY(${sql.query(items)})`;
  if (items.kind !== "list") refuse(items, "array takes a vector or a query");
  return `ARRAY[${sql.list(items.items)}]${type ? `::${typeOf(sql, type)}[]` : ""}`;
};

const interval: Write = (sql, [amount, ...rest]) => {
  if (rest.length === 0) {
    const text = sql.inline(amount);
    return sql.syntax.casts ? `CAST(${text} AS INTERVAL)` : `INTERVAL ${text}`;
  }
  const units = rest.map((unit) => keywordOf(unit, "a unit of time")).join(" ");
  return sql.syntax.interval(sql.expression(amount), units);
};

/** Text as it is, with a vector in it as an expression. */
export function rawSql(sql: ExpressionWriter, parts: readonly Form[]): string {
  return parts.map((part) => (part.kind === "list" ? sql.expression(part) : textOf(part, "raw SQL"))).join("");
}

const inline: Write = (sql, operands) =>
  operands
    .map((operand, at) => {
      const isKeyword = at < operands.length - 1 && isWord(operand);
      return isKeyword ? keywordOf(operand, "a word of SQL") : sql.inline(operand);
    })
    .join(" ");

const atTimeZone: Write = (sql, [time, zone]) => {
  const named = isWord(zone) && !nameOf(zone, "a zone").startsWith("?");
  const text: Form = named ? { ...zone, value: nameOf(zone, "a zone"), bare: false } : zone;
  return `(${sql.expression(time)} AT TIME ZONE ${sql.expression(text)})`;
};

const orderBy: Write = (sql, [value, ...keys]) =>
  `${sql.expression(value)} ORDER BY ${keys.map((key) => sql.ordering(key)).join(", ")}`;
const join: Write = (sql, [table, ...joins]) =>
  `(${[sql.table(table), ...joins.map((join) => sql.clauses(join, "joins"))].join(" ")})`;
const prefix: Write = (sql, [operand], name) => `(${sqlWords(name)} ${sql.expression(operand)})`;
const suffix: Write = (sql, [operand], name) => `${sql.expression(operand)} ${sqlWords(name)}`;
const is: Write = (sql, [left, right], name) => {
  const isUnknown = isWord(right) && nameOf(right, "a name") === "unknown";
  return `(${sql.typed(left)} ${sqlWords(name)} ${isUnknown ? "UNKNOWN" : sql.expression(right)})`;
};
const within: Write = (sql, [left, right], name) => sql.within(name, left, right);
const between: Write = (sql, [subject, ...ends], name) =>
  `(${sql.expression(subject)} ${sqlWords(name)} ${sql.list(ends, " AND ")})`;
const nest: Write = (sql, operands) => `(${sql.list(operands)})`;

/** The forms of HoneySQL that are not written as a call of a function, with their numbers of operands. */
export const specialSyntax: Record<string, Syntax> = {
  and: [0, Infinity, junction],
  or: [0, Infinity, junction],
  not: [1, 1, prefix],
  exists: [1, 1, prefix],
  "not-exists": [1, 1, prefix],
  is: [2, 2, is],
  "is-not": [2, 2, is],
  in: [2, 2, within],
  "not-in": [2, 2, within],
  between: [3, 3, between],
  "not-between": [3, 3, between],
  case: [0, Infinity, cases],
  "case-expr": [1, Infinity, cases],
  cast: [2, 2, (sql, [value, type]) => `CAST(${sql.expression(value)} AS ${typeOf(sql, type)})`],
  distinct: [1, Infinity, (sql, operands) => `DISTINCT ${sql.list(operands)}`],
  composite: [0, Infinity, nest],
  nest: [1, Infinity, nest],
  inline: [1, Infinity, inline],
  lift: [1, 1, (sql, [value]) => sql.value(value)],
  param: [1, 1, (sql, _operands, _name, form) => sql.value(form)],
  raw: [1, Infinity, (sql, parts) => rawSql(sql, parts.length === 1 ? itemsOf(parts[0]) : parts)],
  over: [1, Infinity, over],
  filter: [2, Infinity, qualified],
  "within-group": [2, Infinity, qualified],
  "order-by": [2, Infinity, orderBy],
  "ignore-nulls": [1, 1, suffix],
  "respect-nulls": [1, 1, suffix],
  array: [1, 2, array],
  at: [2, 2, (sql, [list, index]) => `(${sql.expression(list)})[${sql.expression(index)}]`],
  interval: [1, Infinity, interval],
  "at-time-zone": [2, 2, atTimeZone],
  escape: [2, 2, (sql, operands) => sql.list(operands, " ESCAPE ")],
  lateral: [1, 1, (sql, [source]) => `LATERAL ${sql.expression(source)}`],
  join: [2, Infinity, join],
  entity: [1, 1, (sql, [name]) => sql.name(name)],
  alias: [1, 1, (sql, [name]) => sql.alias(name)],
  ".": [2, 3, (sql, [value, ...fields]) => [sql.expression(value), ...fields.map((key) => sql.name(key))].join(".")],
};
