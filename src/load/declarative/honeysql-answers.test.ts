import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { needsMysql, startMysql } from "../../../test/servers/mysql.ts";
import { needsPostgres, startPostgres } from "../../../test/servers/postgres.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { execute, read, run } from "../../index.ts";
import { placeOf } from "./locations.ts";
import { readEdn } from "./read-edn.ts";
import { readYaml } from "./read-yaml.ts";
import { Values } from "./values.ts";

const tables = `create table t (id integer, n integer, name varchar(20), price decimal(8,2), g varchar(5), d date, big bigint);
  insert into t values (1, 1, 'moly', 19.99, 'a', '2023-03-15', 9007199254740993),
    (2, 2, 'Rue', 0.10, 'a', '2024-01-31', 2), (3, 3, 'sage_1', 4.50, 'b', '2024-06-01', null);
  create table u (id integer, label varchar(9));
  insert into u values (1, 'one'), (4, 'four');
  create table v (id integer, tag varchar(9));
  insert into v values (4, 'x'), (5, 'y')`;

// A query, or an expression for each row of t, and its rows by database. They are those of HoneySQL 2.6 over JDBC,
// except where that fails for want of a cast, as `[:substring :name 1 2]` does on Postgres.
const answers = String.raw`
  [:/ :n 2.0]
    all: 0.5; 1; 1.5
  [:/ :n 2]
    postgres sqlite: 0; 1; 1
    mysql duckdb: 0.5; 1; 1.5
  [:/ :n 2M]
    postgres mysql duckdb: 0.5; 1; 1.5
    sqlite: 0; 1; 1
  [:/ :n 2.00M]
    all: 0.5; 1; 1.5
  [:/ :n 1e1]
    all: 0.1; 0.2; 0.3
  [:/ :n -4.0]
    all: -0.25; -0.5; -0.75
  [:* :n 1.5]
    all: 1.5; 3; 4.5
  [:* :price 1.1]
    postgres sqlite duckdb: 21.989; 0.11000000000000001; 4.95
    mysql: 21.989; 0.11; 4.95
  [:* :price 1.1M]
    postgres mysql duckdb: 21.989; 0.11; 4.95
    sqlite: 21.989; 0.11000000000000001; 4.95
  [:* :n 1000000000]
    all: 1000000000; 2000000000; 3000000000
  [:+ :n 2147483647]
    all: 2147483648; 2147483649; 2147483650
  [:+ :big 1]
    all: 9007199254740994; 3; nil
  [:- :n -1]
    all: 2; 3; 4
  [:+ 0.1 0.2]
    postgres sqlite duckdb: 0.30000000000000004; 0.30000000000000004; 0.30000000000000004
    mysql: 0.3; 0.3; 0.3
  [:+ 0.1M 0.2M]
    postgres mysql duckdb: 0.3; 0.3; 0.3
    sqlite: 0.30000000000000004; 0.30000000000000004; 0.30000000000000004
  [:round [:* :price 1.1] 2]
    all: 21.99; 0.11; 4.95
  [:substring :name 1 2]
    all: mo; Ru; sa
  [:substring :name :!from [:inline 2] :!for [:inline 2]]
    postgres mysql duckdb: ol; ue; ag
  [:left :name 2]
    postgres mysql duckdb: mo; Ru; sa
  [:concat :name " " :g]
    all: moly a; Rue a; sage_1 b
  [:concat_ws "-" :name "x" 2]
    all: moly-x-2; Rue-x-2; sage_1-x-2
  [:|| :name "a\\b'?$1"]
    postgres sqlite duckdb: molya\b'?$1; Ruea\b'?$1; sage_1a\b'?$1
  [:replace :name "o" "\\'"]
    all: m\'ly; Rue; sage_1
  [:trim :!leading "m" :!from :name]
    postgres mysql duckdb: oly; Rue; sage_1
  [:coalesce nil 1.5]
    all: 1.5; 1.5; 1.5
  [:greatest 10 9]
    postgres mysql duckdb: 10; 10; 10
  [:case [:= :n 1] 10 :else 9.5]
    all: 10; 9.5; 9.5
  [:case-expr :g "a" 1 "b" 2 :else 0]
    all: 1; 1; 2
  [:inline "it's"]
    all: it's; it's; it's
  [:inline 1.5]
    all: 1.5; 1.5; 1.5
  [:/ :n [:inline 2.0]]
    all: 0.5; 1; 1.5
  [:inline :date "2020-01-02"]
    postgres mysql duckdb: 2020-01-02; 2020-01-02; 2020-01-02
  [:raw "n + 1"]
    all: 2; 3; 4
  [:raw ["n + " [:inline 2]]]
    all: 3; 4; 5
  [:raw "n / " [:lift 2.0]]
    all: 0.5; 1; 1.5
  [:> :current_date :d]
    postgres duckdb: true; true; true
    mysql sqlite: 1; 1; 1
  [:> :current-timestamp :d]
    postgres duckdb: true; true; true
    mysql sqlite: 1; 1; 1
  [:extract [:raw "year from d"]]
    postgres mysql duckdb: 2023; 2024; 2024
  [:extract :year :!from :d]
    postgres mysql duckdb: 2023; 2024; 2024
  [:date_part [:inline "year"] :d]
    postgres duckdb: 2023; 2024; 2024
  [:cast [:+ :d [:interval 1 :day]] :date]
    postgres mysql duckdb: 2023-03-16; 2024-02-01; 2024-06-02
  [:cast [:+ :d [:interval "2 days"]] :date]
    postgres duckdb: 2023-03-17; 2024-02-02; 2024-06-03
  [:cast [:+ :d [:interval [:inline "1"] :month]] :date]
    postgres mysql duckdb: 2023-04-15; 2024-02-29; 2024-07-01
  [:+ :d [:inline 1]]
    postgres duckdb: 2023-03-16; 2024-02-01; 2024-06-02
    mysql: 20230316; 20240132; 20240602
    sqlite: 2024; 2025; 2025
  [:array [1 2 :n]]
    postgres duckdb: 1,2,1; 1,2,2; 1,2,3
  [:array ["a" :g] :text]
    postgres duckdb: a,a; a,a; a,b
  [:array {:select [:id] :from [:u]}]
    postgres duckdb: 1,4; 1,4; 1,4
  [:= :n [:any [:array [1 3]]]]
    postgres duckdb: true; false; true
  [:= :n [:any {:select [:id] :from [:u]}]]
    postgres duckdb: true; false; false
    mysql: 1; 0; 0
  [:like :name [:escape "%!_%" "!"]]
    postgres duckdb: false; false; true
    mysql sqlite: 0; 0; 1
  [:xor [:= :n 1] [:= :g "a"]]
    mysql: 0; 1; 0
  [:is-not [:= :n 1] true]
    postgres duckdb: false; true; true
    mysql sqlite: 0; 1; 1
  [:between :price 0.1 4.5]
    postgres duckdb: false; true; true
    mysql sqlite: 0; 1; 1
  [:= :price 19.99]
    postgres duckdb: true; false; false
    mysql sqlite: 1; 0; 0
  [:= :big 9007199254740992]
    postgres duckdb: false; false; nil
    mysql sqlite: 0; 0; nil
  [:in :n [1.0 2.5]]
    postgres duckdb: true; false; false
    mysql sqlite: 1; 0; 0
  [:in [:composite :n :g] [[1 "a"] [3 "a"]]]
    postgres duckdb: true; false; false
    mysql sqlite: 1; 0; 0
  [:in [:composite :n :g] [[:composite 1 "a"] [:composite 3 "b"]]]
    postgres duckdb: true; false; true
    mysql sqlite: 1; 0; 1
  [:in :n [:inline [1 2]]]
    postgres duckdb: true; true; false
    mysql sqlite: 1; 1; 0
  [:->> [:cast "{\"a\":[5]}" :json] "a"]
    postgres duckdb: [5]; [5]; [5]
    sqlite: nil; nil; nil
  [:-> [:cast "[5,6]" :json] [:inline 1]]
    postgres duckdb: 6; 6; 6
    sqlite: nil; nil; nil
  [:entity :name]
    all: moly; Rue; sage_1
  [:over [[:sum :n] {:order-by [:id]}]]
    all: 1; 3; 6
  [:over [[:row_number] {:partition-by [:g] :order-by [[:id :desc]]}]]
    all: 2; 1; 1
  [:over [:%count.* {}]]
    all: 3; 3; 3
  [:over [[:lag :n [:inline 1] [:inline 0]] {:partition-by :g :order-by :id}]]
    postgres sqlite duckdb: 0; 1; 0
  [:over [[:sum :n] {:partition-by [[[:upper :g]]]}]]
    all: 3; 3; 3
  [:over [[:filter [:sum :n] {:where [:> :n 1]}] {}]]
    postgres sqlite duckdb: 5; 5; 5
  {:select [[[:max [:case [:= :n 1] 10 :else 9]] :x]] :from [:t]}
    all: 10
  {:select [[[:sum [:case [:= :g "a"] 1 :else 0]] :x]] :from [:t]}
    all: 2
  {:select [[[:date_part [:inline "year"] :d] :y] [:%count.* :c]] :from [:t] :group-by [[:date_part [:inline "year"] :d]] :order-by [:y]}
    postgres duckdb: 2023 1; 2024 2
  {:select [[[:replace :g [:inline "a"] [:inline "z"]] :y] [:%count.* :c]] :from [:t] :group-by [[:replace :g [:inline "a"] [:inline "z"]]] :order-by [:y]}
    all: b 1; z 2
  {:select [[[:filter :%count.* {:where [:> :n 1]}] :x]] :from [:t]}
    postgres sqlite duckdb: 2
  {:select [[[:within-group [:percentile_cont 0.5] {:order-by [:n]}] :x]] :from [:t]}
    postgres duckdb: 2
  {:select [[[:string_agg :name [:order-by "," [:id :desc]]] :x]] :from [:t]}
    postgres sqlite duckdb: sage_1,Rue,moly
  {:select [[[:array_agg [:order-by :n [:n :desc]]] :x]] :from [:t]}
    postgres duckdb: 3,2,1
  {:select [[[:count [:distinct :g]] :x]] :from [:t]}
    all: 2
  {:select [:id [[:over [[:sum :n] :w :s] [[:max :n] :w :m]]]] :from [:t] :window [:w {:partition-by [:g]}] :order-by [:id]}
    all: 1 3 2; 2 3 2; 3 3 3
  {:select [[[:over [[:sum :n] :w]] :s] [[:over [[:sum :n] :z]] :r]] :from [:t] :window [:w {:partition-by [:g]} :z {}] :order-by [:id]}
    all: 3 6; 3 6; 3 6
  {:select-distinct-on [[:g] :g :name] :from [:t] :order-by [:g [:id :desc]]}
    postgres duckdb: a Rue; b sage_1
  {:values [[1 "a"] [2.5 "b"]]}
    all: 1 a; 2.5 b
  {:values [[1 "a"] [2]]}
    all: 1 a; 2 nil
  {:select [:a :b] :from [[{:values [[10 "x"] [9 "y"]]} [:w {:columns [:a :b]}]]] :order-by [:a]}
    postgres duckdb: 9 y; 10 x
  {:select [:a] :from [[{:values [[10] [9]]} [:w [:composite :a]]]] :order-by [:a]}
    postgres duckdb: 9; 10
  {:with [[[:w {:columns [:a :b]}] {:values [[10 "x"] [9 "y"]]}]] :select [:*] :from [:w] :order-by [:a]}
    all: 9 y; 10 x
  {:with-recursive [[[:c {:columns [:i]}] {:union-all [{:select [1]} {:select [[[:+ :i 1]]] :from [:c] :where [:< :i 3]}]}]] :select [:i] :from [:c]}
    all: 1; 2; 3
  {:with-recursive [[[:c {:columns [:i]}] {:union-all [{:select [1]} {:select [[[:* :i 2]]] :from [:c] :where [:< :i 3]}]}]] :select [:i] :from [:c]}
    all: 1; 2; 4
  {:with [[:w {:select [:id] :from [:u]} :materialized]] :select [:*] :from [:w]}
    postgres sqlite duckdb: 1; 4
  {:select [:t.id :l.m] :from [:t [[:lateral {:select [[[:* :t.n 2] :m]]}] :l]] :order-by [:t.id]}
    postgres duckdb: 1 2; 2 4; 3 6
  {:select [:*] :from [[[:generate_series 1 2] :s]]}
    postgres duckdb: 1; 2
  {:select [:*] :from [[[:with-ordinality [:unnest [:array ["a" "b"]]] [:raw "w"]]]]}
    postgres duckdb: a 1; b 2
  {:select [:label :tag] :from [:t] :right-join [:u [:= :u.id :t.id]] :left-join [:v [:= :v.id 5]] :order-by [:label]}
    all: four nil; one y
  {:select [:label :tag] :from [:t] :left-join [:v [:= :v.id :u.id]] :join [:u true] :where [:= :t.id 1] :order-by [:label]}
    all: four x; one nil
  {:select [:label :tag] :from [:t] :left-join [:u [:= :u.id :t.id]] :join [:v [:> :v.id :u.id]] :order-by [:tag]}
    all: one x; one y
  {:select [:label :tag] :from [:t] :join-by [:right [:u [:= :u.id :t.id]] :left [:v [:= :v.id 5]]] :order-by [:label]}
    all: four y; one y
  {:select [:name :tag] :from [[[:join :t {:join [:v [:= :v.id [:+ :t.id 1]]]}]]]}
    all: sage_1 x
  {:select [:id] :from [:t] :order-by [:id] :offset 1 :fetch 1}
    all: 2
  {:select [:id] :from [:t] :order-by [[:big :desc-nulls-last]] :limit 1}
    postgres sqlite duckdb: 1
  {:select [:id] :from [:t] :order-by [[[:case [:= :n 1] 10 :else 9]] :id]}
    all: 2; 3; 1
  {:select [:id] :from [:t] :where [] :order-by :id}
    all: 1; 2; 3
  {:select [:g [[:sum :n] :s]] :from [:t] :group-by [[:rollup :g]] :order-by [:s :g]}
    postgres duckdb: a 3; b 3; nil 6
  {:select [:g [[:sum :n] :s]] :from [:t] :group-by [[:grouping-sets [:composite :g] [:composite]]] :order-by [:s :g]}
    postgres duckdb: a 3; b 3; nil 6
  {:except-all [{:select [:g] :from [:t]} {:select [["a" :g]]}] :order-by [:g]}
    postgres mysql duckdb: a; b
  {:union [{:select [:id] :from [:u]} {:nest {:select [:id] :from [:v] :order-by [[:id :desc]] :limit 1}}] :order-by [:id]}
    all: 1; 4; 5
  {:table :u}
    all: 1 one; 4 four
  ["select n / ? as x from t order by id" 2.0]
    all: 0.5; 1; 1.5
  ["select max(case when n = ? then ? else ? end) as x, '?' as y from t" 1 10 9]
    all: 10 ?
  ["select concat(name, ?, g) as x from t where n > ?" " " 2.5]
    all: sage_1 b
`;

function casesFor(dialect) {
  let form;
  return answers.split("\n").flatMap((line) => {
    const [, dialects, rows] = /^ {4}([a-z ]+): (.*)/.exec(line) ?? [];
    if (!dialects) form = line.trim();
    return dialects === "all" || dialects?.includes(dialect) ? [[form, rows]] : [];
  });
}

async function rowsOf(location, values = new Values(), params = {}) {
  const place = placeOf(location, "read", {}, values);
  const { results } = await run(read(place.location, place.options), { params });
  const show = (row) => Object.values(row).map((value) => String(value ?? "nil"));
  return results.map((row) => show(row).join(" ")).join("; ");
}

async function startFile(extension) {
  const folder = fs.mkdtempSync(join(tmpdir(), "kirke-honeysql-"));
  return { url: join(folder, `a.${extension}`), stop: () => fs.rmSync(folder, { recursive: true }) };
}

const databases = [
  ["sqlite", {}, () => startFile("db")],
  ["duckdb", {}, () => startFile("duckdb")],
  ["postgres", needsPostgres, startPostgres],
  ["mysql", needsMysql, () => startMysql({ settings: { sql_mode: "NO_BACKSLASH_ESCAPES" } })],
];

for (const [dialect, needs, start] of databases) {
  describeWith(needs, dialect, () => {
    let server;
    let url;
    beforeAll(async () => {
      server = await start();
      url = dialect === "mysql" ? await server.freshDatabase("herbs") : server.url;
      await run(execute(url, tables.split(";")));
    }, 60_000);
    afterAll(() => server?.stop());

    function query(form, declared = "{}", params = {}) {
      const map = /^(\{|\[")/.test(form) ? form : `{:select [[${form} :x]] :from [:t] :order-by [:id]}`;
      const values = new Values();
      values.declare(readEdn(declared, "a.edn")[0]);
      return rowsOf(readEdn(`{:url "${url}" :query ${map}}`, "a.edn")[0], values, params);
    }

    test.each(casesFor(dialect))("%s", async (form, rows) => {
      expect(await query(form)).toBe(rows);
    });

    test("text stays text, as a constant and as a param", async () => {
      for (const text of ["'; select 1 --", "\\", "\\' or 1=1 #", '?"$1`', "😀 é\n/*"]) {
        const columns = `[[${JSON.stringify(text)} :a] [:?text :b] [[:inline :?text] :c] [[:concat :?text ""] :d]]`;
        expect(await query(`{:select ${columns}}`, "{:text nil}", { text })).toBe(Array(4).fill(text).join(" "));
      }
    });

    test("a param has the type of its declaration", async () => {
      expect(await query("[:/ :n :?by]", "{:by 2.0}")).toBe("0.5; 1; 1.5");
      expect(await query("[:/ :n #param by]", "{:by {:type :double}}", { by: "4" })).toBe("0.25; 0.5; 0.75");
      expect(await query("[:* :n :?by]", "{:by 1}", { by: "1.5" })).toBe("1.5; 3; 4.5");
      expect(await query("[:substring :name :?from 2]", "{:from 2}")).toBe("ol; ue; ag");
      expect(await query('["select n / ? as x from t where g = ?" #param by #param g]', '{:by 2.0 :g "b"}')).toBe(
        "1.5",
      );
    });

    test("a param that holds a list gives the members of an IN", async () => {
      const ids = (test, params) =>
        query(
          `{:select [:id] :from [:t] :where ${test} :order-by [:id]}`,
          '{:ids [1 3] :names {:type "text[]" :default []}}',
          params,
        );
      expect(await ids("[:in :id :?ids]")).toBe("1; 3");
      expect(await ids("[:in :name :?names]", { names: "Rue,o'x" })).toBe("2");
      expect(await ids("[:in [:composite :id :g] :?ids]", { ids: '[[1, "a"], [3, "a"]]' })).toBe("1");
      if (dialect === "postgres" || dialect === "duckdb") {
        expect(await ids("[:= :id [:any :?ids]]")).toBe("1; 3");
        expect(await ids("[:= :id [:any [:lift [2]]]]")).toBe("2");
      }
      expect(await ids("[:in :name :?names]")).toBe("");
      expect(await ids("[:not-in :name :?names]")).toBe("1; 2; 3");
    });

    test("a time is not cut to its day, and an instant keeps its offset", async () => {
      const later = (time) => `{:select [:id] :from [:t] :where [:>= :d ${time}] :order-by [:id]}`;
      expect(await query(later(":?at"), '{:at {:type :timestamp :default "2024-01-31 10:00"}}')).toBe("3");
      expect(await query(later('#inst "2024-01-31T10:00:00Z"'))).toBe("3");
      if (dialect !== "sqlite") expect(await query(later('#inst "2024-01-31T01:00:00+02:00"'))).toBe("2; 3");
    });

    test("YAML's numbers have the same types", async () => {
      const text = `{url: "${url}", query: {select: [[[/, n, 2.0], a], [[substring, name, 1, 2], b]], from: [t], where: [<, d, current_date], order-by: [id]}}`;
      expect(await rowsOf(readYaml(text, "a.yaml")[0])).toBe("0.5 mo; 1 Ru; 1.5 sa");
    });

    test("an unknown function or column is named", async () => {
      await expect(query("[:frobnicate :n]")).rejects.toThrow(/frobnicate/i);
      await expect(query("[:upper :nosuch]")).rejects.toThrow("nosuch");
    });
  });
}
