import type { QuerySyntax } from "../../connectors/sql/engines/contract/query-syntax.ts";
import type { Task } from "../../graph/task.ts";
import { type Atom, type Form, isNil, isWord, type ListForm, nameOf, refuse } from "./form.ts";
import { specialSyntax, sqlWords } from "./honeysql-syntax.ts";
import { type Constants, holdsList, schemaTypeOf } from "./sql-constants.ts";
import type { Values } from "./values.ts";

const words = (text: string): string[] => text.split(/\s+/);

const comparisons = new Map([
  ...words(`= <> < <= > >= like not-like ilike not-ilike regexp similar-to not-similar-to is-distinct-from
    is-not-distinct-from`).map((name): [string, string] => [name, sqlWords(name)]),
  ["!=", "<>"],
  ["not=", "<>"],
  ["regex", "REGEXP"],
]);
/** HoneySQL's other infix operators, and those of its `pg-ops`. */
const operators = words(
  "+ - * / % || & | ^ ~ && <-> xor with-ordinality -> ->> #> #>> #- @> <@ ? ?| ?& @? @@ ~* !~ !~*",
);
/** Words that stand for a value, where in quotes they would name a column. */
const niladic =
  /^(current[-_](date|time|timestamp|user|role|schema|catalog)|localtime(stamp)?|session[-_]user|null|true|false)$/i;
/** Functions that take any type, and so cannot infer that of a bound value or a quoted one. */
const polymorphic =
  /^(concat(_ws)?|format|to_jsonb?|jsonb?_(build_\w+|agg|object_agg)|array_agg|count|num_\w+|pg_typeof)$/;
/** Forms of HoneySQL that define tables, or that only other databases have. */
const foreign = /^(constraint|default|foreign-key|index|primary-key|references|unique|bigquery\/.*)$/;

const isConstant = (form: Form): boolean => form.kind === "atom" && !form.bare;
export const headOf = (form: Form | undefined): string | undefined =>
  form?.kind === "list" && isWord(form.items[0]) ? nameOf(form.items[0], "an operator").toLowerCase() : undefined;

/** Writes HoneySQL expressions as SQL. Call its methods in the order of the text, which is that of the placeholders. */
export abstract class ExpressionWriter {
  readonly syntax: QuerySyntax;
  protected readonly constants: Constants;
  readonly #values: Values;
  #inline = false;

  constructor(constants: Constants, values: Values) {
    this.syntax = constants.syntax;
    this.constants = constants;
    this.#values = values;
  }

  abstract query(form: Form): string;
  /** A map of only some clauses, such as a window's. */
  abstract clauses(form: Form, allowed: "window" | "filter" | "order" | "joins"): string;
  abstract ordering(form: Form): string;
  abstract table(form: Form): string;

  #quote(name: string): string {
    const mark = this.syntax.quote;
    return name === "*" ? name : mark + name.replaceAll(mark, mark + mark) + mark;
  }

  /** As in HoneySQL, a dash stands for an underscore, unless the name is a string or starts with an apostrophe. */
  #qualified(name: string, exact: boolean): string {
    if (!exact && name.startsWith("'")) return this.#qualified(name.slice(1), true);
    const parts = exact ? name.split(".") : name.replaceAll("-", "_").split(/[./]/);
    return parts.map((part) => this.#quote(part)).join(".");
  }

  name(form: Form): string {
    return this.#qualified(nameOf(form, "a name"), !isWord(form));
  }

  /** A name of one part, which may hold dots. */
  alias(form: Form): string {
    const name = nameOf(form, "an alias");
    return this.#quote(!isWord(form) ? name : name.startsWith("'") ? name.slice(1) : name.replaceAll("-", "_"));
  }

  #functionName(name: string, at: Form): string {
    if (name === "grouping-sets") return sqlWords(name);
    if (/^'?[a-z_][\w.-]*$/i.test(name)) return name.replace("'", "").replaceAll("-", "_").toUpperCase();
    return refuse(at, `"${name}" is not an operator or a function of HoneySQL`);
  }

  /** The param that a form such as `:?since` stands for. */
  #param(form: Form): Task<unknown> | undefined {
    const name = isWord(form) ? /^\?(.+)/.exec(nameOf(form, "a name"))?.[1] : undefined;
    if (name) return this.#values.param(name, form);
    const [, operand] = headOf(form) === "param" ? (form as ListForm).items : [];
    return operand ? this.#values.param(nameOf(operand, "a param's name"), operand) : this.#values.reference(form);
  }

  /** A form as one value, whatever it holds. */
  value(form: Form): string {
    const param = this.#param(form);
    const type = this.#values.typeOf(form.kind === "map" || !param ? form : param);
    // HoneySQL inlines a double as its digits, which a database reads as a decimal.
    const written = this.#inline && type?.kind === "double" ? ({ kind: "decimal", scale: 1 } as const) : type;
    return this.constants.write(param ?? this.#values.data(form), written, this.#inline);
  }

  /** An expression under `:inline`, where a constant has the type that its digits have in SQL. */
  inline(form: Form): string {
    const before = this.#inline;
    this.#inline = true;
    const text = this.expression(form);
    this.#inline = before;
    return text;
  }

  /** An expression for a place that does not tell the database what type a text has. */
  typed(form: Form): string {
    const param = this.#param(form);
    const type = param && schemaTypeOf(param);
    const isText = type ? /^(text|string|date|time|uuid)$/.test(type) : isConstant(form) && !(form as Atom).type;
    const text = this.expression(form);
    const casts = isText && this.syntax.needsTypes && !this.constants.isTemplate && /^(E?'|\$)/.test(text);
    return casts ? `CAST(${text} AS ${type?.replace("string", "text") ?? "text"})` : text;
  }

  #word(form: Atom): string {
    const word = nameOf(form, "a name");
    if (niladic.test(word) || this.syntax.niladic?.test(word)) return word.replaceAll("-", "_").toUpperCase();
    if (!word.startsWith("%")) return this.name(form);
    const [name = "", ...columns] = word.slice(1).split(".");
    if (niladic.test(name) && columns.length === 0) return this.#functionName(name, form);
    return `${this.#functionName(name, form)}(${columns.map((column) => this.#qualified(column, false)).join(", ")})`;
  }

  list(forms: readonly Form[], separator = ", "): string {
    return forms.map((form) => this.expression(form)).join(separator);
  }

  expression(form: Form): string {
    if (this.#param(form)) return this.value(form);
    if (isWord(form)) return this.#word(form);
    if (form.kind === "list") return this.#call(form);
    if (form.kind === "map") return `(${this.query(form)})`;
    if (form.value === null || typeof form.value === "boolean") return String(form.value).toUpperCase();
    return this.value(form);
  }

  #compare(name: string, left: Form, right: Form): string {
    const operator = comparisons.get(name)!;
    if (typeof (left as Atom).value === "string" && isConstant(left) && isConstant(right)) {
      refuse(left, `${name} compares two values and no column`, "Write a column's name without quotes, as in :name.");
    }
    if ((operator === "=" || operator === "<>") && (isNil(left) || isNil(right))) {
      return `(${this.typed(isNil(left) ? right : left)} IS ${operator === "=" ? "" : "NOT "}NULL)`;
    }
    if (operator.endsWith("ILIKE") && !this.syntax.hasIlike) {
      const [, pattern = right, mark] = headOf(right) === "escape" ? (right as ListForm).items : [];
      const test = `LOWER(${this.expression(left)}) ${operator.replace("ILIKE", "LIKE")} LOWER(${this.expression(pattern)})`;
      return `(${test}${mark ? ` ESCAPE ${this.expression(mark)}` : ""})`;
    }
    return `(${this.list([left, right], ` ${operator} `)})`;
  }

  /** `IN` or `NOT IN`, with a vector, a param that holds a list, or a query. */
  within(name: string, left: Form, given: Form): string {
    const head = headOf(given);
    const right = head === "inline" || head === "lift" ? ((given as ListForm).items[1] ?? given) : given;
    const param = this.#param(right);
    const isList = param && holdsList(param) && !this.constants.isTemplate;
    const items = isList ? this.constants.items(param, this.#values.typeOf(param)) : undefined;
    const never = name === "in" ? "1 = 0" : "1 = 1";
    if (right.kind === "list" && right.items.length === 0) return `(${never})`;
    const subject = this.expression(left);
    // The subject stays, since it may hold a placeholder.
    if (items?.length === 0) return `(CASE WHEN ${subject} IN (NULL) THEN NULL ELSE ${never} END)`;
    const start = `${subject} ${sqlWords(name)}`;
    if (items) return `(${start} (${items.join(", ")}))`;
    if (!param && (right.kind === "map" || ["composite", "nest", "raw"].includes(head!)))
      return `(${start} ${this.expression(right)})`;
    return `(${start} (${this.list(right.kind === "list" && !param ? right.items : [right])}))`;
  }

  /** A large constant is a bigint, as in JDBC, so that the result fits. Dates and most functions need the small ones as integers. */
  #operand(form: Form, operator: string): string {
    const text = this.expression(form);
    const size = Number(/^\(?-?(\d+)\)?$/.exec(text)?.[1]);
    const widens = size < 2 ** 31 && (operator === "*" ? size >= 1000 : "+-".includes(operator) && size > 100_000);
    return widens && this.syntax.casts ? `CAST(${text} AS BIGINT)` : text;
  }

  #infix(form: Form, name: string, operands: readonly Form[]): string {
    if (operands.length === 1 && ["+", "-", "~"].includes(name)) return `(${name} ${this.expression(operands[0]!)})`;
    if (operands.length < 2) refuse(form, `${name} takes 2 operands, but has ${operands.length}`);
    if (name === "||" && this.syntax.concat) return `${this.syntax.concat}(${this.list(operands)})`;
    if (name === "with-ordinality") return this.list(operands, " WITH ORDINALITY ");
    return `(${operands.map((operand) => this.#operand(operand, name)).join(` ${name.toUpperCase()} `)})`;
  }

  /** A function's arguments. A word such as `:!from` takes the place of a comma. */
  #arguments(name: string, operands: readonly Form[]): string {
    const keywords = operands.map((form) => isWord(form) && /^!([a-z][a-z-]*)$/i.exec(nameOf(form, "a word"))?.[1]);
    const parts = operands.map((form, at) => {
      const keyword = keywords[at];
      const gap = at === 0 ? "" : keyword || keywords[at - 1] ? " " : ", ";
      if (keyword) return gap + sqlWords(keyword);
      // The first argument of these is a unit of time, which is no column.
      const isUnit = at === 0 && isWord(form) && /^(extract|timestamp(add|diff))$/.test(name);
      if (isUnit && /^\w+$/.test(nameOf(form, "a unit"))) return nameOf(form, "a unit").toUpperCase();
      const text = polymorphic.test(name) ? this.typed(form) : this.expression(form);
      const rounds = at === 0 && operands.length === 2 && /^(round|trunc)$/.test(name) && this.syntax.needsTypes;
      return gap + (rounds && !this.constants.isTemplate ? `CAST(${text} AS NUMERIC)` : text);
    });
    return parts.join("");
  }

  #call(form: ListForm): string {
    const [head, ...operands] = form.items;
    if (!head) refuse(form, "an expression is empty");
    const name =
      head.kind === "atom" && typeof head.value === "string" ? nameOf(head, "an operator").toLowerCase() : "";
    const takes = (least: number, most = least): void => {
      if (operands.length >= least && operands.length <= most) return;
      const count = most === least ? least : most === Infinity ? `at least ${least}` : `${least} to ${most}`;
      refuse(form, `${name} takes ${count} operands, but has ${operands.length}`);
    };
    if (comparisons.has(name)) {
      takes(2);
      return this.#compare(name, operands[0]!, operands[1]!);
    }
    if (operators.includes(name)) return this.#infix(form, name, operands);
    if (!name) return `(${this.list(form.items)})`;
    if (Object.hasOwn(specialSyntax, name)) {
      const [least, most, write] = specialSyntax[name]!;
      takes(least, most);
      return write(this, operands as [Form, Form, Form], name, form);
    }
    if (foreign.test(name)) refuse(head, `HoneySQL's ${name} has no use in a query of this database`);
    const call = this.#functionName(name, head);
    if (niladic.test(name) && operands.length === 0) return call;
    const [only] = operands;
    const isQuery = operands.length === 1 && only!.kind === "map" && !this.#param(only!);
    return `${call}(${isQuery ? this.query(only!) : this.#arguments(call.toLowerCase(), operands)})`;
  }
}
