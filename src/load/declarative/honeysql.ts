import { type Fields, type Form, fieldsOf, isNil, itemsOf, kebabCase, nameOf, refuse } from "./form.ts";
import { type Dialect, ExpressionWriter, isWord, sqlWords } from "./honeysql-expression.ts";
import type { Values } from "./values.ts";

const joins = ["join", "innerJoin", "leftJoin", "rightJoin", "fullJoin", "crossJoin"];
const setOperations = ["union", "unionAll", "intersect", "except"];
const clauses = [
  ...["with", "withRecursive", "select", "selectDistinct", "modifiers", "from", ...joins, "where", "groupBy"],
  ...["having", ...setOperations, "orderBy", "limit", "offset"],
];
const directions = /^((asc|desc)(-nulls-(first|last))?|nulls-(first|last))$/;
/** What stands for "no limit" in the databases that take no OFFSET without a LIMIT. */
const unlimited: Partial<Record<Dialect, string>> = { mysql: "18446744073709551615", sqlite: "-1" };

const keyword = (clause: string): string => sqlWords(kebabCase(clause));

class QueryWriter extends ExpressionWriter {
  /** A column, a table or a position. A lone string here can only be meant as a name. */
  #term(form: Form): string {
    if (form.kind !== "atom" || isWord(form)) return this.expression(form);
    return typeof form.value === "string" ? this.name(form) : this.#count(form);
  }

  /** Databases refuse or misread a bound position or limit, and a whole number is safe to write out. */
  #count(form: Form): string {
    const value = form.kind === "atom" ? form.value : undefined;
    return Number.isSafeInteger(value) ? String(value) : this.expression(form);
  }

  #aliased(form: Form, place: "column" | "table"): string {
    if (form.kind !== "list") return this.#term(form);
    const [term, alias, extra] = form.items;
    if (!term || extra) {
      refuse(
        form,
        `a ${place} is a name, or a vector of an expression and its alias`,
        "A call is [[:max :price] :top].",
      );
    }
    const text = place === "table" ? this.#term(term) : this.expression(term);
    return alias ? `${text} AS ${this.name(alias)}` : text;
  }

  #ordering(form: Form): string {
    if (form.kind !== "list") return this.#term(form);
    const [term, ...rest] = form.items;
    const words = rest.map((word) => nameOf(word, "a direction").toLowerCase());
    if (!term || !words.every((word) => directions.test(word))) {
      refuse(form, "an ordering is a column, or a vector of an expression and :asc or :desc");
    }
    return [this.#term(term), ...words.map(sqlWords)].join(" ");
  }

  #condition(form: Form): string {
    const [head, ...columns] = form.kind === "list" ? form.items : [];
    if (!isWord(head) || nameOf(head, "an operator") !== "using") return `ON ${this.expression(form)}`;
    return `USING (${columns.map((column) => this.name(column)).join(", ")})`;
  }

  #join(clause: string, form: Form): string {
    const items = itemsOf(form);
    const table = (item: Form): string => `${keyword(clause)} ${this.#aliased(item, "table")}`;
    if (clause === "crossJoin") return items.map(table).join(" ");
    if (items.length % 2) refuse(form, `${kebabCase(clause)} takes pairs of a table and a condition`);
    return items.map((item, at) => (at % 2 ? this.#condition(item) : table(item))).join(" ");
  }

  #commonTable(form: Form): string {
    const [name, query] = itemsOf(form);
    if (!name || !query) refuse(form, "with takes pairs of a name and a query, each in a vector");
    return `${this.name(name)} AS (${this.query(query)})`;
  }

  /** Not every database takes a member in parentheses, so one that needs them becomes a subquery. */
  #member(form: Form): string {
    const fields = fieldsOf(form, "a HoneySQL query", clauses);
    const nested = ["with", "withRecursive", "orderBy", "limit", "offset", ...setOperations].some((key) => fields[key]);
    return nested ? `SELECT * FROM (${this.query(form)}) AS part` : this.query(form);
  }

  #select(form: Form, fields: Fields): string {
    const operation = setOperations.find((name) => fields[name]);
    const heads = ["select", "selectDistinct", ...setOperations].filter((name) => fields[name]);
    if (heads.length !== 1) refuse(form, "a HoneySQL query needs one of select, select-distinct, union and the like");
    if (operation) {
      return itemsOf(fields[operation])
        .map((member) => this.#member(member))
        .join(` ${keyword(operation)} `);
    }
    const modifiers = itemsOf(fields.modifiers);
    const unknown = modifiers.find((modifier) => nameOf(modifier, "a modifier") !== "distinct");
    if (unknown) refuse(unknown, "the only modifier is distinct");
    const columns = itemsOf(fields[heads[0]!]).map((column) => this.#aliased(column, "column"));
    return `SELECT ${fields.selectDistinct || modifiers.length > 0 ? "DISTINCT " : ""}${columns.join(", ")}`;
  }

  override query(form: Form): string {
    const fields = fieldsOf(form, "a HoneySQL query", clauses);
    const parts: string[] = [];
    const each = (clause: string, write: (item: Form) => string): void => {
      const items = itemsOf(fields[clause]);
      if (items.length > 0) parts.push(keyword(clause), items.map(write).join(", "));
    };
    const one = (clause: string, write: (item: Form) => string): void => {
      const item = fields[clause];
      if (item && !isNil(item)) parts.push(keyword(clause), write(item));
    };
    if (fields.with && fields.withRecursive) refuse(form, "a HoneySQL query has both with and with-recursive");
    each(fields.with ? "with" : "withRecursive", (item) => this.#commonTable(item));
    parts.push(this.#select(form, fields));
    each("from", (item) => this.#aliased(item, "table"));
    // Joins keep the order in which they are written, since one can refer to another's table.
    for (const clause of Object.keys(fields).filter((key) => joins.includes(key)))
      parts.push(this.#join(clause, fields[clause]!));
    one("where", (item) => this.expression(item));
    each("groupBy", (item) => this.#term(item));
    one("having", (item) => this.expression(item));
    each("orderBy", (item) => this.#ordering(item));
    one("limit", (item) => this.#count(item));
    if (fields.offset && !fields.limit && unlimited[this.dialect]) parts.push("LIMIT", unlimited[this.dialect]!);
    one("offset", (item) => this.#count(item));
    return parts.join(" ");
  }
}

/** A HoneySQL map as SQL with a database's own quoting and placeholders. `params` is the same for every dialect. */
export function formatHoneySql(form: Form, dialect: Dialect, values: Values): { query: string; params: unknown[] } {
  const writer = new QueryWriter(dialect, values);
  return { query: writer.query(form), params: writer.params };
}
