import { type Fields, type Form, fieldsOf, isNil, isWord, itemsOf, kebabCase, nameOf, refuse } from "./form.ts";
import { ExpressionWriter, headOf } from "./honeysql-expression.ts";
import { joinClauses, joinsOf } from "./honeysql-joins.ts";
import { keywordOf, pairsOf, rawSql, sqlWords } from "./honeysql-syntax.ts";
import type { Constants } from "./sql-constants.ts";
import type { Values } from "./values.ts";

const setOperations = ["union", "unionAll", "intersect", "except", "exceptAll"];
const heads = ["select", "selectDistinct", "selectDistinctOn", ...setOperations, "values", "table", "nest", "raw"];
const tails = ["orderBy", "limit", "offset", "fetch"];
const clauses = {
  query: [
    ...["with", "withRecursive", ...heads, "modifiers", "from", ...joinClauses, "where", "groupBy", "having"],
    ...["window", ...tails],
  ],
  window: ["partitionBy", "orderBy"],
  filter: ["where"],
  order: ["orderBy"],
  joins: joinClauses,
};
const directions = /^((asc|desc)(-nulls-(first|last))?|nulls-(first|last))$/;

const keyword = (clause: string): string => sqlWords(kebabCase(clause));

/** The clauses of a map that have a value. */
function clausesOf(form: Form, allowed: keyof typeof clauses = "query"): Fields {
  const fields = fieldsOf(form, allowed === "query" ? "a HoneySQL query" : "this HoneySQL map", clauses[allowed]);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => !isNil(value!)));
}

class QueryWriter extends ExpressionWriter {
  /** A column or a position. */
  #term(form: Form): string {
    if (form.kind !== "atom" || isWord(form)) return this.expression(form);
    if (typeof form.value !== "string") return this.#count(form);
    if (/(^|\.)\*$/.test(form.value)) return this.name(form);
    const text = JSON.stringify(form.value);
    return refuse(form, `${text} could be a column or text`, `Write [[:entity ${text}]] or [[:inline ${text}]].`);
  }

  #count(form: Form): string {
    const isWhole = form.kind === "atom" && !form.type && Number.isSafeInteger(form.value);
    return isWhole ? String(form.value) : this.expression(form);
  }

  /** A name with the names of its columns, as in `[:t {:columns [:a :b]}]` or `[:t [:composite :a :b]]`. */
  #definition(form: Form): string {
    if (form.kind !== "list") return this.alias(form);
    const [name, list, extra] = form.items;
    const columns =
      list?.kind === "map"
        ? itemsOf(fieldsOf(list, "a table's alias", ["columns"]).columns)
        : itemsOf(list).slice(headOf(list) === "composite" ? 1 : Infinity);
    if (!name || extra || (list && columns.length === 0)) refuse(form, "an alias is a name, or [:t {:columns [:a]}]");
    if (headOf(name) === "raw" && !list) return this.expression(name);
    return this.alias(name) + (list ? ` (${columns.map((column) => this.alias(column)).join(", ")})` : "");
  }

  #aliased(form: Form, place: "column" | "table"): string {
    const [term, alias, extra] = form.kind === "list" ? form.items : [form];
    const hint = "A call is [[:max :price] :top].";
    if (!term || extra) refuse(form, `a ${place} is a name, or a vector of an expression and its alias`, hint);
    const isName = place === "table" && term.kind === "atom";
    const text = isName ? this.name(term) : term === form ? this.#term(term) : this.expression(term);
    return alias ? `${text} AS ${this.#definition(alias)}` : text;
  }

  override table(form: Form): string {
    return this.#aliased(form, "table");
  }

  override ordering(form: Form): string {
    if (form.kind !== "list") return this.#term(form);
    const [term, ...rest] = form.items;
    const words = rest.filter((word) => !isNil(word)).map((word) => nameOf(word, "a direction").toLowerCase());
    if (!term || !words.every((word) => directions.test(word))) {
      refuse(form, "an ordering is a column, or a vector of an expression and :asc or :desc");
    }
    return [this.#term(term), ...words.map(sqlWords)].join(" ");
  }

  #join(clause: string, form: Form): string {
    const items = itemsOf(form);
    const table = (item: Form): string => `${keyword(clause)} ${this.table(item)}`;
    if (clause === "crossJoin" || items.length < 2) return items.map(table).join(" ");
    return pairsOf(form, items, `${kebabCase(clause)} takes pairs of a table and a condition`)
      .map(([source, condition]) => {
        if (isNil(condition)) return table(source);
        if (headOf(condition) !== "using") return `${table(source)} ON ${this.expression(condition)}`;
        const columns = itemsOf(condition).slice(1);
        return `${table(source)} USING (${columns.map((column) => this.name(column)).join(", ")})`;
      })
      .join(" ");
  }

  #commonTable(form: Form): string {
    const [name, query, ...rest] = itemsOf(form);
    if (!name || !query) refuse(form, "with takes pairs of a name and a query, each in a vector");
    const kept = isWord(rest[0]) && /^(not-)?materialized$/.test(nameOf(rest[0], "a word")) ? rest.shift() : undefined;
    const start = `${this.#definition(name)} AS ${kept ? `${keywordOf(kept, "a word")} ` : ""}(${this.query(query)})`;
    const options = rest.map((item, at) => {
      if (at % 2 === 0) return keywordOf(item, "an option of with");
      return /^(to|default)$/.test(nameOf(rest[at - 1]!, "a word")) ? this.inline(item) : this.list(itemsOf(item));
    });
    return [start, ...options].join(" ");
  }

  /** Not every database takes a query in parentheses. */
  #nested(form: Form): string {
    return `SELECT * FROM (${this.query(form)}) AS part`;
  }

  /** HoneySQL puts no member in parentheses, so a member is refused where that changes what the map seems to say. */
  #member(form: Form, operation: string, at: number, all: readonly Form[]): string {
    const fields = clausesOf(form);
    const inner = setOperations.find((key) => fields[key]);
    const tail = tails.find((key) => fields[key]);
    const regroups =
      inner &&
      (operation === "intersect" ? inner !== operation : at > 0 && (inner !== operation || /^except/.test(inner)));
    const unclear = regroups ? inner : at === all.length - 1 && tail;
    if (unclear) {
      const what = `the ${kebabCase(unclear)} in this member of ${kebabCase(operation)}`;
      const hint = "Put the member in {:nest …}, or move the clause out of it.";
      refuse(form, `${what} could apply to it or to the whole`, hint);
    }
    return inner || tail || fields.with || fields.withRecursive ? this.#nested(form) : this.query(form);
  }

  #rows(form: Form): string {
    const rows = itemsOf(form).slice(headOf(form) === "row" ? 1 : 0);
    const width = Math.max(...rows.map((row) => itemsOf(row).length));
    const cells = rows.map((row) => {
      if (row.kind !== "list") refuse(row, "values takes a vector for each row");
      return Array.from({ length: width }, (_, at) => (row.items[at] ? this.expression(row.items[at]) : "NULL"));
    });
    return this.syntax.values(cells);
  }

  #head(form: Form, fields: Fields): string {
    const [head, other] = heads.filter((name) => fields[name]);
    if (!head || other) refuse(form, "a HoneySQL query needs one of select, select-distinct, union and the like");
    const body = fields[head]!;
    const items = itemsOf(body);
    if (setOperations.includes(head))
      return items.map((member, at) => this.#member(member, head, at, items)).join(` ${keyword(head)} `);
    if (head === "values") return this.#rows(body);
    if (head === "table") return `SELECT * FROM ${this.table(body)}`;
    if (head === "nest") return this.#nested(body);
    if (head === "raw") return rawSql(this, items);
    const modifiers = itemsOf(fields.modifiers);
    const unknown = modifiers.find((modifier) => nameOf(modifier, "a modifier") !== "distinct");
    if (unknown) refuse(unknown, "the only modifier is distinct");
    const on = head === "selectDistinctOn" ? `ON (${this.list(itemsOf(items[0]))}) ` : "";
    const columns = items.slice(on ? 1 : 0).map((column) => this.#aliased(column, "column"));
    return `SELECT ${head !== "select" || modifiers.length > 0 ? `DISTINCT ${on}` : ""}${columns.join(", ")}`;
  }

  #windows(form: Form): string {
    const items = itemsOf(form).flatMap((item) => (item.kind === "list" ? item.items : [item]));
    return pairsOf(form, items, "window takes pairs of a name and a map")
      .map(([name, window]) => `${this.alias(name)} AS (${this.clauses(window, "window")})`)
      .join(", ");
  }

  /** All that can follow the list of columns. */
  #body(fields: Fields): string[] {
    const parts: string[] = [];
    const each = (clause: string, write: (item: Form) => string): void => {
      const items = itemsOf(fields[clause]);
      if (items.length > 0) parts.push(keyword(clause), items.map(write).join(", "));
    };
    const one = (clause: string, write: (item: Form) => string, words = keyword(clause)): void => {
      if (itemsOf(fields[clause]).length > 0) parts.push(words, write(fields[clause]!));
    };
    each("from", (item) => this.table(item));
    for (const [clause, form] of joinsOf(fields, this.constants.isTemplate)) parts.push(this.#join(clause, form));
    one("where", (item) => this.expression(item));
    each("groupBy", (item) => this.#term(item));
    one("having", (item) => this.expression(item));
    one("window", (item) => this.#windows(item));
    each("partitionBy", (item) => {
      const [only, second] = itemsOf(item);
      return this.#term(only && !second ? only : item);
    });
    each("orderBy", (item) => this.ordering(item));
    if (fields.limit && fields.fetch) refuse(fields.fetch, "a HoneySQL query has both limit and fetch");
    one(fields.fetch ? "fetch" : "limit", (item) => this.#count(item), "LIMIT");
    const limitless = fields.offset && !fields.limit && !fields.fetch && this.syntax.noLimit;
    if (limitless) parts.push("LIMIT", limitless);
    one("offset", (item) => this.#count(item));
    return parts;
  }

  override clauses(form: Form, allowed: keyof typeof clauses): string {
    return this.#body(clausesOf(form, allowed)).join(" ");
  }

  override query(form: Form): string {
    const fields = clausesOf(form);
    if (fields.with && fields.withRecursive) refuse(form, "a HoneySQL query has both with and with-recursive");
    const tables = itemsOf(fields.with ?? fields.withRecursive).map((item) => this.#commonTable(item));
    const start = tables.length > 0 ? [keyword(fields.with ? "with" : "withRecursive"), tables.join(", ")] : [];
    return [...start, this.#head(form, fields), ...this.#body(fields)].join(" ");
  }
}

/** A HoneySQL map as SQL in the dialect of `constants`, which writes its values. */
export function formatHoneySql(form: Form, constants: Constants, values: Values): string {
  return new QueryWriter(constants, values).query(form);
}
