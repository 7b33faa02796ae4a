import { cpSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { kirke, root, tempFolder, writeFiles } from "../../../test/cli.ts";

async function run(tasks, files = {}, args = [], env = {}) {
  const cwd = tempFolder({ "kirke.edn": `[{:id "g" :tasks [\n${tasks}]}]`, ...files });
  const text = (name) => readFileSync(join(cwd, name), "utf8");
  return { ...(await kirke(["kirke.edn", ...args], { cwd, env })), cwd, text, json: (name) => JSON.parse(text(name)) };
}

const herbs = { "herbs.csv": "id,name\n1,moly\n2,rue\n" };

test("EDN, YAML and TypeScript give the same output, and only Clojure loads nbb", async () => {
  const cwd = tempFolder({
    ...herbs,
    "a.edn": `[{:tasks [{:id "r" :type "reader" :input ["herbs.csv"] :output ["c"]}
      {:id "c" :type "converter" :params {:from "mo" :to "li"} :output ["w"]} {:id "w" :type "writer" :output ["-"] :format "csv"}]}]`,
    "a.yaml": `- tasks: [{id: r, type: reader, input: [herbs.csv], output: [c]},
      {id: c, type: converter, params: {from: mo, to: li}, output: [w]}, {id: w, type: writer, output: ["-"], format: csv}]`,
    "a.ts": `import { converter, read, write } from "kirke";
      export const w = write(converter(read("herbs.csv"), { from: "mo", to: "li" }), "-", { format: "csv" });`,
    "b.edn": '[{:tasks [{:id "a" :operation {:logic "1"}}]}]',
    "spy.cjs": `require("node:module").registerHooks({
      resolve: (name, context, next) => (name === "nbb" && console.error("loading nbb"), next(name, context)) });`,
  });
  const env = { NODE_OPTIONS: "--require ./spy.cjs" };
  for (const file of ["a.edn", "a.yaml", "a.ts"]) {
    const { stdout, stderr } = await kirke([file], { cwd, env });
    expect(stdout).toBe("id,name\n1,lily\n2,rue\n");
    expect(stderr).not.toContain("loading nbb");
  }
  expect((await kirke(["b.edn"], { cwd, env })).stderr).toContain("loading nbb");
});

test.each([
  ["edn", { sources: 2, captions: 3 }],
  ["yaml", [{ captions: 3 }]],
])("pipelines/captions.%s", async (extension, tally) => {
  const cwd = tempFolder();
  for (const name of ["captions.json", "captions.csv"])
    cpSync(join(root, "fixtures", name), join(cwd, "fixtures", name));
  expect(await kirke([join(root, `pipelines/captions.${extension}`), "--word", "cat"], { cwd })).toMatchObject({
    code: 0,
  });
  const json = (name) => JSON.parse(readFileSync(join(cwd, "out", name), "utf8"));
  expect(json("captions.json")).toMatchObject([
    { caption: "a cat about cats", tags: ["cat", "classic"] },
    { id: 2 },
    { caption: "the last cat, promise", votes: 12 },
  ]);
  expect(json("tally.json")).toEqual(tally);
});

test("a bare kirke runs kirke.edn, even one whose graphs are empty", async () => {
  const { code, stderr } = await kirke([], { cwd: tempFolder({ "kirke.edn": '[{} {:id "a"} {:id "b" :tasks []}]' }) });
  expect(stderr).toContain("no task to run");
  expect(code).toBe(0);
});

test("one document stays a document, and several make a list", async () => {
  const files = { "a.json": '{"n": 1}', "b.json": '{"n": 2}' };
  const { json } = await run(
    '{:id "one" :input "a.json" :output ["one.json" "two"]} {:id "two" :type "writer" :input "b.json" :output "two.json"}',
    files,
  );
  expect(json("one.json")).toEqual({ n: 1 });
  expect(json("two.json")).toEqual([{ n: 2 }, { n: 1 }]);
});

test("--print shows all that a reader of several inputs hands on", async () => {
  const tasks = '{:id "r" :type "reader" :input ["herbs.csv" "b.json"] :output "w"} {:id "w" :output "o.json"}';
  const { stdout, cwd } = await run(tasks, { ...herbs, "b.json": '[{"id": 3}]' }, ["--print", "r"]);
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).id),
  ).toEqual([1, 2, 3]);
  expect(existsSync(join(cwd, "o.json"))).toBe(false);
});

test("reads a URL with a secret from the environment, which stays out of the output", async () => {
  const server = createServer(({ headers }, response) => {
    response
      .setHeader("content-type", "application/json")
      .end(JSON.stringify([{ ok: headers["x-api-key"] === "s3cr3t-key" }]));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/get/all`;
  const { json, stderr } = await run(
    `{:id "r" :input {:locations [{:url "${url}" :headers {:x-api-key #env API_KEY}}]} :output "o.json"}
     {:id "tell" :params {:key #env API_KEY} :operation {:logic "(println \\"key:\\" (:key params))"}}`,
    {},
    [],
    { API_KEY: "s3cr3t-key" },
  );
  expect(json("o.json")).toEqual([{ ok: true }]);
  expect(stderr).toContain("key: ***");
});

test("a writer's options go to those of its locations that take them", async () => {
  const { code, text } = await run(
    `{:id "w" :type "writer" :input "herbs.csv" :params {:table "plants"} :output ["a.db" "o.csv"]}
     {:id "r" :type "reader" :after ["w"] :input ["a.db" "o.csv"] :params {:table "plants"} :output "both.csv"}`,
    herbs,
  );
  expect(code).toBe(0);
  expect(text("both.csv")).toBe("id,name\n1,moly\n2,rue\n1,moly\n2,rue\n");
});

test("libpq's keywords are a location, so a password in them is not shown as an unknown id", async () => {
  const { stderr } = await run('{:id "r" :input "host=localhost nosuch=1 password=hunter22"}');
  expect(stderr).toContain("nosuch");
  expect(stderr).not.toContain("hunter22");
});

describe("logic", () => {
  test("sees its inputs in order, as a string, as code and as a file", async () => {
    const sum = "(+ (nth ins 1) (nth ins 2))";
    const task = (id, logic) =>
      `{:id "${id}" :input ["r" "id:made"] :operation {:logic ${logic}} :output "${id}.json"}`;
    const { json } = await run(
      `{:id "r" :type "reader" :input ["herbs.csv" "n.json"]} {:id "made" :operation {:logic "40"}}
       ${task("a", `"${sum}"`)} ${task("b", `{:type :code :value "${sum}"}`)}
       ${task("c", '{:type :classpath :value "./src/app/sum.clj"}')}`,
      {
        ...herbs,
        "n.json": "2",
        "src/app/sum.clj":
          "(ns app.sum (:require [app.my-math :as m]))\n(defn total [ins] (m/add (nth ins 1) (nth ins 2)))",
        "src/app/my_math.clj": "(ns app.my-math)\n(defn add [a b] (+ a b))",
      },
    );
    expect(["a", "b", "c"].map((id) => json(`${id}.json`))).toEqual([42, 42, 42]);
  });

  test("in Clojure overrides a type's operation, and keeps digits, odd names and the order of columns", async () => {
    const header = "z,km/h,first name,big,money,f,e,d,c,b";
    const row = "1,2,,9007199254740993,12345678901234567.891,1,2,3,4,5";
    const { text } = await run(
      `{:id "c" :type "converter" :input "a.csv" :output "b.csv"
        :operation {:logic "(->> (first ins) distinct (map #(assoc % :a :new)))"}}`,
      { "a.csv": `${header}\n${row}\n${row}\n` },
    );
    expect(text("b.csv")).toBe(`${header},a\n${row},new\n`);
  });

  test("in Clojure fails at its line in the file", async () => {
    const { code, stderr } = await run('{:id "a" :operation {:logic "(let [v [1]]\n\n  (nth v 3))"}}');
    expect(stderr).toContain("No item 3 in vector of length 1");
    expect(stderr).toContain("kirke.edn:4:3");
    expect(code).toBe(1);
  });

  test("can be SQL or a TypeScript module, with params", async () => {
    const { json } = await run(
      `{:id "the-herbs" :input "herbs.csv"}
       {:id "q" :input ["the-herbs" "prices.csv"] :params {:least 3} :output "t"
        :operation {:logic {:type :sql :value "select name, price, '$x;' as mark from \\"the-herbs\\" join ins_1 using (id) where price > $least;"}}}
       {:id "t" :params {:factor 2} :operation {:logic {:type :typescript :value "double.ts"}} :output "o.json"}`,
      {
        ...herbs,
        "prices.csv": "id,price\n1,9\n2,2\n",
        "double.ts":
          "export default ([rows]: any[][], { params }: any) => rows.map((row) => ({ ...row, price: row.price * params.factor }));",
      },
    );
    expect(json("o.json")).toEqual([{ name: "moly", price: 18, mark: "$x;" }]);
  });

  test("that was edited runs again on --resume", async () => {
    const tasks = (value) => `{:id "a" :operation {:logic "${value}"} :output ["b" "a.json"]}
      {:id "b" :operation {:logic "(assert (= 2 (first ins)))"}}`;
    const { cwd, code, json } = await run(tasks(1));
    expect(code).toBe(1);
    writeFiles(cwd, { "kirke.edn": `[{:id "g" :tasks [\n${tasks(2)}]}]` });
    expect(await kirke(["kirke.edn", "--resume"], { cwd })).toMatchObject({ code: 0 });
    expect(json("a.json")).toBe(2);
  });
});

describe("triggers", () => {
  const writer = (trigger) =>
    `{:id "w" :type "writer" :input {:locations ["herbs.csv"] :triggers [${trigger}]} :output "o.json"}`;
  const rule = (more, value) =>
    `{:trigger "validator" ${more} :payload {:param "name" :predicate :contains :value ${value}}}`;

  test("a validator stops the write, unless it is asynchronous", async () => {
    const held = await run(writer(rule(":async? false", '{:data "o" :type "String"}')), herbs);
    expect([held.code, existsSync(join(held.cwd, "o.json"))]).toEqual([1, false]);
    const alongside = await run(writer(rule(":async? true", '"o"')), herbs);
    expect(alongside.json("o.json")).toHaveLength(2);
    expect(alongside.stderr).toContain("trigger failed");
  });

  test("a validator with no rule asks for some data", async () => {
    expect(await run(writer('"validator" "logger"'), herbs)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('"moly"'),
    });
    expect(await run(writer('"validator"'), { "herbs.csv": "id\n" })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("no data"),
    });
  });

  test("validator and logger tasks hand their rows on", async () => {
    const { json, stderr } = await run(
      `{:id "v" :type "validator" :input "herbs.csv" :output "l"
        :params {:param "id" :predicate :min :value "2" :on-error :skip}}
       {:id "l" :type "logger" :params {:label "left"} :output "o.json"}`,
      herbs,
    );
    expect(json("o.json")).toEqual([{ id: 2, name: "rue" }]);
    expect(stderr).toContain("left: 1 row");
  });

  test("a task runs once on the data or on a payload, and so does what follows it", async () => {
    const { json, text } = await run(
      `${writer('"swap" {:trigger "note" :payload {:event "seen"}}')}
       {:id "swap" :type "converter" :params {:from "rue" :to "sage"} :output ["x" "y.json"]}
       {:id "x" :type "writer" :mode :append :output "x.csv"}
       {:id "note" :type "writer" :output "note.json"}`,
      herbs,
    );
    expect(text("x.csv")).toBe("id,name\n1,moly\n2,sage\n");
    expect(json("y.json")).toHaveLength(2);
    expect(json("note.json")).toEqual({ event: "seen" });
  });

  test("a task that fails stops the data only if it is synchronous", async () => {
    const failing = '{:id "t" :operation {:logic "(throw (ex-info \\"not today\\" {}))"}}';
    const alongside = await run(`${writer('"t"')} ${failing}`, herbs);
    expect(alongside.stderr).toContain("not today");
    expect(alongside.json("o.json")).toHaveLength(2);
    const held = await run(`${writer('{:trigger "t" :async? false}')} ${failing}`, herbs);
    expect([held.code, existsSync(join(held.cwd, "o.json"))]).toEqual([1, false]);
  });
});
