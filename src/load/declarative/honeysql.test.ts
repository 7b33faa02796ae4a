import { DatabaseSync } from "node:sqlite";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { KirkeError } from "../../common/error.ts";
import { descriptorFor } from "../../connectors/registry.ts";
import { formatHoneySql } from "./honeysql.ts";
import { placeOf } from "./locations.ts";
import { readEdn } from "./read-edn.ts";
import { readYaml } from "./read-yaml.ts";
import { Constants } from "./sql-constants.ts";
import { Values } from "./values.ts";

function formatted(form, constants) {
  return { query: formatHoneySql(form, constants, new Values()), params: constants.params };
}

const syntaxOf = (engine) => descriptorFor(engine).syntax;
const format = (text) => formatted(readEdn(text, "a.edn")[0], new Constants(syntaxOf("sqlite"), (value) => value));
const template = (text, dialect) => formatted(readEdn(text, "a.edn")[0], new Constants(syntaxOf(dialect)));

const database = new DatabaseSync(":memory:");
database.exec(`
  create table herbs (id integer, common_name text, price real, garden_id integer);
  insert into herbs values (1, 'moly', 9, 1), (2, 'Rue', 2, 1), (3, 'sage', 4, 2), (4, null, 4, null);
  create table gardens (garden_id integer, name text);
  insert into gardens values (1, 'east'), (2, 'west'), (3, 'bare')`);

function rows(text) {
  const { query, params } = format(text);
  return database
    .prepare(query)
    .all(...params)
    .map((row) => Object.values(row).join(" "))
    .join(", ");
}

test.each([
  ['[:= :common-name "moly"]', "1"],
  ["[:= :common-name nil]", "4"],
  ["[:not= :common-name nil]", "1, 2, 3"],
  ["[:is :garden-id nil]", "4"],
  ["[:and [:> :price 2] nil [:or [:= :id 1] [:<= :id 3]]]", "1, 3"],
  ["[:not [:between :price 3 9]]", "2"],
  ["[:in :id [1 3]]", "1, 3"],
  ["[:in :id []]", ""],
  ["[:not-in :id #{1 2}]", "3, 4"],
  ['[:in :garden-id {:select [:garden-id] :from [:gardens] :where [:= :name "west"]}]', "3"],
  ["[:exists {:select [1] :from [[:gardens :g]] :where [:= :g.garden-id [:* :h/id 3]]}]", "1"],
  ['[:ilike :common-name "r%"]', "2"],
  ['[:= [:|| [:upper :common-name] "!"] "SAGE!"]', "3"],
  ['[:= [:case [:> :price 5] "dear" :else "cheap"] "dear"]', "1"],
  ['[:= [:cast :id :text] "2"]', "2"],
  ["[:= [:- 10 [:- :price 1]] 2]", "1"],
  [`[:= :common-name "x' or '1'='1"]`, ""],
])("where %s", (where, expected) => {
  expect(rows(`{:select [:id] :from [[:herbs :h]] :where ${where}}`)).toBe(expected);
});

test.each([
  ["{:select-distinct [:price] :from :herbs :order-by [[:price :desc]] :limit 2}", "9, 4"],
  ["{:select [:price] :modifiers [:distinct] :from [:herbs] :order-by [1] :offset 2}", "9"],
  ["{:select [:%count.* [[:count [:distinct :price]] :n] [:%max.id :top]] :from [:herbs]}", "4 3 4"],
  [
    `{:select [:g.name [[:sum :price] :total]] :from [[:gardens :g]] :left-join [[:herbs :h] [:= :h.garden-id :g.garden-id]]
      :group-by [:g.name] :having [:> [:count :id] 0] :order-by [:total]}`,
    "west 4, east 11",
  ],
  ["{:select [:name] :from [:herbs] :join [:gardens [:using :garden-id]] :where [:= :id 3]}", "west"],
  ["{:select [:%count.*] :from [:herbs] :cross-join [:gardens]}", "12"],
  ["{:select [:t.*] :from [[{:select [:id] :from [:herbs] :where [:= :id 2]} :t]]}", "2"],
  ["{:with [[:dear {:select [:id] :from [:herbs] :where [:> :price 5]}]] :select [:*] :from [:dear]}", "1"],
  ['{:union-all [{:select [["a" :x]]} {:nest {:select [:name] :from [:gardens] :limit 1}}]}', "a, east"],
])("%s", (query, expected) => {
  expect(rows(query)).toBe(expected);
});

test("a template has each database's quotes, and a placeholder for each value", () => {
  const query = '{:select [:\'odd-name [[:entity "a`b"]]] :from [:t] :where [:and [:= :a "x"] [:= [:|| :b "y"] 2]]}';
  expect(template(query, "mysql")).toEqual({
    query: "SELECT `odd-name`, `a``b` FROM `t` WHERE ((`a` = ?) AND (CONCAT(`b`, ?) = ?))",
    params: ["x", "y", 2],
  });
  expect(template(query, "postgres").query).toBe(
    'SELECT "odd-name", "a`b" FROM "t" WHERE (("a" = $1) AND (("b" || $2) = $3))',
  );
});

test("a cursor is named by the query's template, whatever its constants become", () => {
  const text = '{:url "a.db" :cursor :id :query {:select [:id] :from [:t] :where [:and [:> :n 2.0] [:= :g "a"]]}}';
  expect(placeOf(readEdn(text, "a.edn")[0], "read", {}, new Values()).options).toMatchObject({
    query: `SELECT "id" FROM "t" WHERE (("n" > 2.0) AND ("g" = 'a'))`,
    template: { query: 'SELECT "id" FROM "t" WHERE (("n" > ?) AND ("g" = ?))', params: [2, "a"] },
  });
});

test("in YAML, a plain word is a name and a quoted one is a value", () => {
  const [form] = readYaml('{select: ["*"], from: [[foo, f]], where: [and, ["=", f.a, "baz"], [">", :b, c]]}', "a.yaml");
  expect(formatted(form, new Constants(syntaxOf("sqlite")))).toEqual({
    query: 'SELECT * FROM "foo" AS "f" WHERE (("f"."a" = ?) AND ("b" > "c"))',
    params: ["baz"],
  });
});

test.each([
  ["{:select [:a] :wher [:= :a 1]}", 'a HoneySQL query has no key "wher"'],
  ['{:select [:a] :where ["=" "a" "b"]}', "compares two values and no column"],
  ["{:select [:a] :where [:= :a]}", "= takes 2 operands, but has 1"],
  ['{:select [[["now(); --" 1] :a]]}', "is not an operator or a function"],
  ['{:select [[[:cast :a "int); --"] :a]]}', "is not a type"],
  ["{:select [:a] :order-by [[:a :down]]}", "an ordering is"],
  ["{:select [:a] :for :update}", 'has no key "for"'],
  ["{:select [[[:primary-key :a]]]}", "primary-key has no use in a query"],
  ["{:select [[[:<=> :a :b]]]}", '"<=>" is not an operator'],
  ["{:select [[[:over :a]]]}", "over takes vectors"],
  ["{:select [[[:over [[:rank] {:where [:= :a 1]}]]]]}", 'has no key "where"'],
  ['{:select [[[:interval 1 "day; --"]]]}', "is not a unit of time"],
  ['{:select ["a"]}', '"a" could be a column or text'],
  ["{:union [{:select [1]} {:select [2] :limit 1}]}", "could apply to it or to the whole"],
  ["{:intersect [{:union [{:select [1]} {:select [2]}]} {:select [2]}]}", "could apply to it or to the whole"],
])("refuses %s", (query, message) => {
  expect(() => format(query)).toThrow(message);
});

test("any map gives a query with as many placeholders as values, or a clear error", async () => {
  const words =
    ':= :in :and :case :cast :between :a :%f.x :using :desc :not :- :over :filter :array :interval :case-expr :inline :escape 1 2.0 nil true "s"'.split(
      " ",
    );
  const keys = ":select :from :where :join :order-by :group-by :limit :with :union :window :join-by :left-join".split(
    " ",
  );
  const { map } = fc.letrec((tie) => ({
    form: fc.oneof({ maxDepth: 3 }, fc.constantFrom(...words), tie("list"), tie("list"), tie("map")),
    list: fc.array(tie("form"), { maxLength: 3 }).map((items) => `[${items.join(" ")}]`),
    map: fc.tuple(tie("form"), fc.constantFrom(...keys), tie("form")).map((parts) => `{:select ${parts.join(" ")}}`),
  }));
  const check = (text) => {
    let made;
    try {
      format(text);
      made = template(text, "sqlite");
    } catch (error) {
      return void expect(error).toBeInstanceOf(KirkeError);
    }
    expect(made.query.split("?")).toHaveLength(made.params.length + 1);
  };
  await fc.assert(fc.property(map, check), { seed: 4, numRuns: 2000 });
});
