import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../../../test/cli.ts";
import { planGraph } from "../../graph/graph.ts";
import { loadDeclarative } from "./load.ts";

const load = (text, name = "kirke.edn") => loadDeclarative(join(tempFolder({ [name]: text }), name));
const graph = (tasks) => `[{:id "g" :tasks [\n${tasks}]}]`;

const outline = (pipeline, only) =>
  planGraph(pipeline, { only }).map(
    ({ name, task, needs, exported }) =>
      `${exported ? "export " : ""}${name} = ${task.spec.kind}(${needs.map((need) => need.name)})`,
  );

test("a reader, a converter and a writer are three tasks, of which only the last is exported", async () => {
  const pipeline = await load(
    graph(`{:id "w" :type "writer" :input ["id:c"] :output ["b.csv"]}
           {:id "c" :type :converter :params {:from "a" :to "b"} :output ["w"]}
           {:id "r" :type "reader" :input ["file://a.csv"] :output {:locations ["id:c"]}}`),
  );
  expect(outline(pipeline)).toEqual(["r = read()", "c = convert(r)", "export w = write(c)"]);
});

test("options are reachable in either case, on the task, in its params or on a location", async () => {
  const pipeline = await load(
    graph(`{:id "r" :type "reader" :every "5m" :max-rejects 3 :schema {:first-name "text?"} :params {:table "t"}
            :input [{:url "a.sqlite" :watch true :retries {:times 2}}]}
           {:id "w" :type "writer" :input "r" :mode :merge :params {:addColumns true}
            :output {:url "b.sqlite" :table "u" :key [:id]}}`),
  );
  const [read, write] = planGraph(pipeline).map(({ task }) => task.options);
  expect(read).toEqual({
    id: "r",
    every: "5m",
    maxRejects: 3,
    schema: { "first-name": "text?" },
    table: "t",
    watch: true,
    retries: { times: 2 },
  });
  expect(write).toEqual({ id: "w", mode: "merge", addColumns: true, table: "u", key: ["id"] });
});

test("a value from the environment is a secret param, and a YAML password keeps its digits", async () => {
  const tasks =
    "[{id: r, type: reader, input: [{url: a.db, password: !env DB_PASSWORD}, {url: b.db, password: 1.10}]}]";
  const [secret, , second] = planGraph(await load(`- tasks: ${tasks}`, "kirke.yaml"));
  expect(secret).toMatchObject({ name: "dbPassword", task: { spec: { env: "DB_PASSWORD", secret: true } } });
  expect(second.task.options.password).toBe("1.10");
});

test("graphs can use the same ids, and each is a name for --only", async () => {
  const one = (id) =>
    `{:id "${id}" :tasks [{:id "r" :input "a.csv" :output "w"} {:id "w" :type "writer" :output "b.csv"}]}`;
  expect(outline(await load(`[${one("x")} ${one("y")}]`), ["y"])).toEqual(["y.r = read()", "export y.w = write(y.r)"]);
});

test("warns of each task that can never receive data, and leaves it out", async () => {
  const pipeline = await load(
    graph(`{:id "sink" :input ["a.csv"] :output []}
           {:id "puller" :type "logger" :input ["id:sink"] :output ["next"]}
           {:id "next" :type "writer" :output ["b.csv"]}
           {:id "alone" :type "writer" :output ["c.csv"]}`),
  );
  expect(outline(pipeline)).toEqual(["export sink = read()"]);
  expect(pipeline.warnings.toSorted()).toEqual([
    '"alone" (line 5) can never receive data: it has no input, and nothing sends to it',
    '"next" (line 4) can never receive data: "puller" never runs',
    '"puller" (line 3) can never receive data: "sink" has an empty output',
  ]);
});

test.each([
  ['{:id "a" :inptu []}', '2:10 a task has no key "inptu"', "input"],
  ['{:id "a" :type "raeder"}', '2:16 "raeder" is not a type of task', "reader"],
  ['{:id "clean"} {:id "b" :input ["claen"]}', '2:32 no task has the id "claen"', "clean"],
  ['{:id "a" :input {:triggers ["loger"]}}', '2:29 no task has the id "loger"', "logger"],
  ['{:id "a" :input [{:url "a.db" :tabel "t"}]}', '2:31 an input location has no key "tabel"', "table"],
  ['{:id "a" :input ["mysq://x/y"]}', "2:18 mysq: is not a kind of location", "mysql"],
  ['{:id "a"} {:id "a"}', '2:16 two tasks have the id "a": the other is on line 2'],
  ['{:id "a" :input "b"} {:id "b" :input "a"}', "2:1 tasks form a cycle: a → b → a"],
  ['{:id "a" :input {:locations ["a.csv"] :triggers ["a"]}}', "2:1 tasks form a cycle: a → a"],
  ['{:id "a" :type "converter" :input "a.csv" :params {:from "x"}}', '2:1 a converter\'s params have no "to"'],
  ['{:id "a" :input [#param nope]}', '2:25 no param is called "nope"'],
  ['{:id "a" :operation {:logic {:type :classpath :value "no.clj"}}}', "2:54 cannot load no.clj: no such file"],
  ['{:id "a" :operation {:logic "(inc 1))"}}', "2:37 invalid Clojure: Unmatched delimiter: )"],
  [
    '{:id "a" :input {:locations "a.csv" :triggers "t"}} {:id "t"} {:id "b" :input ["t" "a"]}',
    '2:63 "b" takes data from "a", and also from the trigger "t"',
  ],
])("places the mistake in %s", async (tasks, expected, suggestion) => {
  const { site, message, hint, code } = await load(graph(tasks)).catch((error) => error);
  expect(`${site.line}:${site.column} ${message}`).toBe(expected);
  expect(code).toBe("usage");
  if (suggestion) expect(hint).toBe(`Did you mean "${suggestion}"?`);
});
