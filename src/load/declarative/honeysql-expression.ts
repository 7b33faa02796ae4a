import { type Atom, type Form, isNil, type ListForm, nameOf, refuse, textOf } from "./form.ts";
import type { Values } from "./values.ts";

export type Dialect = "mysql" | "postgres" | "sqlite" | "duckdb";

const comparisons = new Map([
  ...["=", "<>", "<", "<=", ">", ">=", "like", "not-like", "ilike", "not-ilike", "regexp", "similar-to"].map(
    (name): [string, string] => [name, sqlWords(name)],
  ),
  ["!=", "<>"],
  ["not=", "<>"],
  ["is-distinct-from", "IS DISTINCT FROM"],
  ["is-not-distinct-from", "IS NOT DISTINCT FROM"],
]);
const arithmetic = ["+", "-", "*", "/", "%", "||", "&", "|"];

export function sqlWords(name: string): string {
  return name.replaceAll("-", " ").toUpperCase();
}

export const isWord = (form: Form | undefined): form is Atom & { bare: true } =>
  form?.kind === "atom" && form.bare === true;
const isConstant = (form: Form): boolean => form.kind === "atom" && !form.bare;

/** Writes HoneySQL expressions as SQL. Call its methods in the order of the text, which is the order of `params`. */
export abstract class ExpressionWriter {
  readonly params: unknown[] = [];
  protected readonly dialect: Dialect;
  protected readonly values: Values;

  constructor(dialect: Dialect, values: Values) {
    this.dialect = dialect;
    this.values = values;
  }

  abstract query(form: Form): string;

  protected bind(value: unknown): string {
    this.params.push(value);
    return this.dialect === "postgres" ? `$${this.params.length}` : "?";
  }

  /** As in HoneySQL, a dash stands for an underscore, unless the name is a string or starts with an apostrophe. */
  #quoted(name: string, exact: boolean): string {
    const mark = this.dialect === "mysql" ? "`" : '"';
    const parts =
      exact || name.startsWith("'")
        ? (exact ? name : name.slice(1)).split(".")
        : name.replaceAll("-", "_").split(/[./]/);
    return parts.map((part) => (part === "*" ? part : mark + part.replaceAll(mark, mark + mark) + mark)).join(".");
  }

  protected name(form: Form): string {
    return this.#quoted(nameOf(form, "a name"), !isWord(form));
  }

  #functionName(name: string, at: Form): string {
    if (/^[a-z_][\w.-]*$/i.test(name)) return name.replaceAll("-", "_").toUpperCase();
    return refuse(at, `"${name}" is not an operator or a function of HoneySQL`);
  }

  #word(form: Atom): string {
    const word = nameOf(form, "a name");
    if (word.startsWith("?")) return this.bind(this.values.param(word.slice(1), form));
    if (!word.startsWith("%")) return this.name(form);
    const [name = "", ...columns] = word.slice(1).split(".");
    return `${this.#functionName(name, form)}(${columns.map((column) => this.#quoted(column, false)).join(", ")})`;
  }

  protected list(forms: readonly Form[], separator = ", "): string {
    return forms.map((form) => this.expression(form)).join(separator);
  }

  protected expression(form: Form): string {
    if (isWord(form)) return this.#word(form);
    if (form.kind === "list") return this.#call(form);
    if (form.kind === "map") {
      const referred = this.values.reference(form);
      return referred ? this.bind(referred) : `(${this.query(form)})`;
    }
    if (form.value === null || typeof form.value === "boolean") return String(form.value).toUpperCase();
    return this.bind(form.value);
  }

  #compare(name: string, left: Form, right: Form): string {
    const operator = comparisons.get(name)!;
    if (typeof (left as Atom).value === "string" && isConstant(left) && isConstant(right)) {
      refuse(left, `${name} compares two values and no column`, "Write a column's name without quotes, as in :name.");
    }
    if ((operator === "=" || operator === "<>") && (isNil(left) || isNil(right))) {
      return `(${this.expression(isNil(left) ? right : left)} IS ${operator === "=" ? "" : "NOT "}NULL)`;
    }
    if (operator.endsWith("ILIKE") && (this.dialect === "mysql" || this.dialect === "sqlite")) {
      return `(LOWER(${this.expression(left)}) ${operator.replace("ILIKE", "LIKE")} LOWER(${this.expression(right)}))`;
    }
    return `(${this.list([left, right], ` ${operator} `)})`;
  }

  #within(name: string, left: Form, right: Form): string {
    if (right.kind === "list" && right.items.length === 0) return name === "in" ? "(1 = 0)" : "(1 = 1)";
    const start = `${this.expression(left)} ${sqlWords(name)}`;
    if (right.kind === "map" && !this.values.reference(right)) return `(${start} ${this.expression(right)})`;
    const member = (item: Form): string =>
      item.kind === "list" && !isWord(item.items[0]) ? `(${this.list(item.items)})` : this.expression(item);
    return `(${start} (${(right.kind === "list" ? right.items : [right]).map(member).join(", ")}))`;
  }

  #cases(form: Form, items: readonly Form[]): string {
    if (items.length === 0 || items.length % 2) refuse(form, "case takes pairs of a condition and a value");
    const arms = items.map((item, at) => {
      const test = items[at - (at % 2)]!;
      const otherwise = isWord(test) && nameOf(test, "a condition") === "else";
      if (at % 2 === 0) return otherwise ? "ELSE" : `WHEN ${this.expression(item)} THEN`;
      return this.expression(item);
    });
    return `(CASE ${arms.join(" ")} END)`;
  }

  #call(form: ListForm): string {
    const [head, ...operands] = form.items;
    if (!head) refuse(form, "an expression is empty");
    const name = nameOf(head, "an operator").toLowerCase();
    const [first, second, third] = operands as [Form, Form, Form];
    const takes = (count: number): void => {
      if (operands.length !== count) refuse(form, `${name} takes ${count} operands, but has ${operands.length}`);
    };
    if (comparisons.has(name)) {
      takes(2);
      return this.#compare(name, first, second);
    }
    if (arithmetic.includes(name)) {
      if (name === "-" && operands.length === 1) return `(- ${this.expression(first)})`;
      if (operands.length < 2) takes(2);
      // In MySQL, || means OR.
      if (name === "||" && this.dialect === "mysql") return `CONCAT(${this.list(operands)})`;
      return `(${this.list(operands, ` ${name} `)})`;
    }
    switch (name) {
      case "and":
      case "or": {
        const conditions = operands.filter((operand) => !isNil(operand));
        if (conditions.length === 0) return name === "and" ? "(1 = 1)" : "(1 = 0)";
        return `(${this.list(conditions, ` ${sqlWords(name)} `)})`;
      }
      case "not":
      case "exists":
      case "not-exists":
        takes(1);
        return `(${sqlWords(name)} ${this.expression(first)})`;
      case "is":
      case "is-not":
        takes(2);
        return `(${this.list(operands, ` ${sqlWords(name)} `)})`;
      case "in":
      case "not-in":
        takes(2);
        return this.#within(name, first, second);
      case "between":
      case "not-between":
        takes(3);
        return `(${this.expression(first)} ${sqlWords(name)} ${this.list([second, third], " AND ")})`;
      case "case":
        return this.#cases(form, operands);
      case "cast": {
        takes(2);
        const type = nameOf(second, "a type");
        if (!/^[a-z][\w -]*(\(\d+(, ?\d+)?\))?$/i.test(type)) refuse(second, `"${type}" is not a type`);
        return `CAST(${this.expression(first)} AS ${sqlWords(type)})`;
      }
      case "distinct":
        return `DISTINCT ${this.list(operands)}`;
      case "composite":
      case "nest":
        return `(${this.list(operands)})`;
      case "inline":
      case "lift":
        takes(1);
        return this.bind(this.values.data(first));
      case "param":
        takes(1);
        return this.bind(this.values.param(nameOf(first, "a param's name"), first));
      case "raw":
        takes(1);
        return textOf(first, "raw SQL");
      default:
        return `${this.#functionName(name, head)}(${this.list(operands)})`;
    }
  }
}
