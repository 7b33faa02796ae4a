import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../../test/cli.ts";

function project(task, logic, files = {}) {
  const cwd = tempFolder({
    "kirke.edn": `[{:params {:rate 2.0} :tasks [{:id "a" ${task} :operation {:logic {:type :classpath :value "a.clj"}}}]}]`,
    "a.clj": logic,
    ...files,
  });
  const text = (name) => (existsSync(join(cwd, name)) ? readFileSync(join(cwd, name), "utf8") : undefined);
  return { cwd, text, run: (...args) => kirke(["kirke.edn", ...args], { cwd }) };
}

test("a column's numbers and a task's params have their types, and a column's equal a number of any type", async () => {
  const { run, text } = project(
    ':input ["a.csv" "b.json"] :params {:step 0.10M :rate #param rate} :output "o.json"',
    `(let [prices (map :price (first ins)) sizes (map :size (second ins))]
       {:sum (reduce + prices) :mean (/ (reduce + prices) 7) :shown (pr-str (first prices) (first sizes) params)
        :found [(= 0.1 (first prices)) (= 2 (first sizes)) (count ((group-by identity prices) 0.2)) (even? (first sizes))]})`,
    { "a.csv": "id,price\n1,0.10\n2,0.20\n", "b.json": '[{"size": 2}, {"size": 2.5}]' },
  );
  await run();
  expect(JSON.parse(text("o.json"))).toEqual({
    sum: 0.3,
    mean: 0.3 / 7,
    shown: "0.1M 2M {:step 0.10M, :rate 2.0}",
    found: [true, true, 1, true],
  });
});

test("a database's numbers are those that JDBC gives", async () => {
  const query = "select 1.5::decimal(6,2) as price, 2::double as size, 3 as id";
  const { cwd, run } = project(`:input [{:url "a.duckdb" :query "${query}"}]`, "(pr-str (vals (ffirst ins)))", {
    "make.ts": 'import { execute } from "kirke"; export default execute("a.duckdb", "create table t (id int)");',
  });
  await kirke(["make.ts"], { cwd });
  expect((await run("--print", "a")).stdout).toContain("(1.50M 2.0 3)");
});

test("columns named by numbers keep their order", async () => {
  const table = "country,2021,2020\nPeru,1,2\n";
  const { run, text } = project(':input "a.csv" :output "o.csv"', "(first ins)", { "a.csv": table });
  await run();
  expect(text("o.csv")).toBe(table);
});

test("an error's column is that of the file, behind literals that the JVM reads differently", async () => {
  const { run } = project("", '[1.0]\n[2.0 \\a #"b" (int 3000000000)]');
  const { code, stderr } = await run();
  expect(stderr).toContain("Value out of range for int: 3000000000");
  expect(stderr).toContain("a.clj:2:14");
  expect(code).toBe(1);
});

test("a regex that cannot be read is refused before anything runs", async () => {
  const { code, stderr } = await project("", '(when false\n  #"(?>a)")').run();
  expect(stderr).toContain("(?>, which is not supported");
  expect(stderr).toContain("a.clj:2:3");
  expect(code).toBe(2);
});

test("spit writes a file, and in a dry run only slurp sees it", async () => {
  const { run, text } = project("", '(spit "b.txt" (format "%s %.2f" (slurp "a.txt") 1.005)) (slurp "b.txt")', {
    "a.txt": "é",
  });
  const dry = await run("--dry-run", "--print", "a");
  expect(dry.stdout).toContain("é 1.01");
  expect(dry.stderr).toContain("the dry run leaves out spit to b.txt");
  expect(text("b.txt")).toBeUndefined();
  await run();
  expect(text("b.txt")).toBe("é 1.01");
});

test("logic that appends is an effect, and takes its appends back if it fails", async () => {
  const logic = '(spit "log.txt" "b" :append true) (spit "new.txt" 1 :append true) (slurp "missing.txt")';
  const { run, text } = project("", logic, { "log.txt": "a" });
  expect((await run("--dry-run")).stderr).toContain("as it has an effect");
  expect((await run()).stderr).toContain("missing.txt");
  expect([text("log.txt"), text("new.txt")]).toEqual(["a", undefined]);
  const whole = project("", logic, { "log.txt": "a", "missing.txt": "" });
  await whole.run();
  expect([whole.text("log.txt"), whole.text("new.txt")]).toEqual(["ab", "1"]);
});

test("slurp refuses bytes that are not of its encoding", async () => {
  const files = { "a.txt": Buffer.from("é", "latin1") };
  expect((await project("", '(slurp "a.txt")', files).run()).stderr).toContain("a.txt is not UTF-8");
  expect((await project("", '(slurp "a.txt" :encoding "ISO-8859-1")', files).run("--print", "a")).stdout).toContain(
    "é",
  );
});
