import { equal } from "node:assert";
import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { Data, duck } from "../data.ts";
import type { Job, Peer, Runner } from "../job.ts";
import { folder, inFolder, pipeline, remove } from "../workspace.ts";
import { lowered, perRow } from "./files.ts";

const bareNode = (within: number): Peer => ({
  name: "node -e 0",
  command: [process.execPath, "-e", "0"],
  check() {},
  within,
});
const printing = (source: string, expected: string): Omit<Runner, "name"> => ({
  command: pipeline(source, ["--print", "result"]),
  check: (stdout) => equal(stdout.trim(), expected),
});
const copying = (from: string, options = "{}"): string =>
  `export const saved = write(read("${from}"), "out.parquet", ${options});`;

const fixedJobs: Omit<Job, "fixed">[] = [
  {
    name: "A one-task pipeline",
    prepare: () => ({
      kirke: printing("export const result = defineTask({ run: () => 42 });", "42"),
      peers: [bareNode(2)],
    }),
  },
  {
    name: "1,000 trivial tasks",
    prepare: () => ({
      kirke: printing(
        "let last = defineTask({ run: () => 1 });\nfor (let n = 1; n < 1000; n++) last = last.pipe((n) => n + 1);\nexport const result = last;",
        "1000",
      ),
      peers: [bareNode(10)],
    }),
  },
  {
    name: "1,000 calls of 50 ms at concurrency 50",
    prepare: () => ({
      kirke: printing(
        `const wait = (n: number) => new Promise((resolve) => setTimeout(resolve, 50, n));
        export const result = defineTask({ each: Array.from({ length: 1000 }, (_, n) => n), concurrency: 50, run: wait }).pipe((rows) => rows.count);`,
        "1000",
      ),
      peers: [{ name: "the ideal", command: ["sleep", "1"], check() {}, within: 1.2 }],
    }),
  },
  {
    name: "10,000,000 generated rows → two each tasks → Parquet",
    prepare: () => ({
      kirke: {
        command:
          pipeline(`const source = defineTask({ *run() { for (let id = 0; id < 1e7; id++) yield { id, name: "user " + id }; } });
          const doubled = defineTask({ each: source, run: (row) => ({ ...row, twice: row.id * 2 }) });
          export const saved = write(defineTask({ each: doubled, run: (row) => ({ ...row, name: row.name.toUpperCase() }) }), "out.parquet");`),
        check: async () =>
          equal(
            String(await duck(`select count(*), sum(twice), max(name) from '${inFolder("out.parquet")}'`)),
            "10000000,99999990000000,USER 9999999",
          ),
      },
    }),
  },
  {
    name: "Sort 10,000,000 rows with --memory 1GB",
    async prepare() {
      const data = new Data("mixed", 10_000_000);
      const source = `export const saved = write(sql\`from \${read("${await data.file("parquet")}")} order by note, email\`, "out.parquet");`;
      return { kirke: { command: pipeline(source, ["--memory", "1GB"]), check: await data.expectFile("out.parquet") } };
    },
  },
  {
    name: "A stock validator on CSV → Parquet",
    async prepare(data) {
      const [input, check] = [await data.file("csv"), await data.expectFile("out.parquet")];
      const validated = copying(
        input,
        '{ triggers: { input: [validator({ column: "email", predicate: "contains", value: "@" })] } }',
      );
      return {
        kirke: { command: pipeline(validated), check },
        peers: [{ name: "without it", command: pipeline(copying(input)), check, within: 1.1 }],
      };
    },
  },
  {
    name: "A validator that rejects 5% of the rows of a function",
    async prepare(data) {
      const input = await data.file("csv");
      const rejecting = perRow(
        input,
        "out.parquet",
        'triggers: { output: [validator({ column: "qty", predicate: "min", value: 5, onError: "skip" })] },',
      );
      return {
        kirke: {
          command: pipeline(rejecting),
          check: await data.expectFile("out.parquet", (from) => `${lowered(from)} where qty >= 5`),
        },
        peers: [
          {
            name: "without it",
            command: pipeline(perRow(input, "out.parquet")),
            check: await data.expectFile("out.parquet", lowered),
          },
        ],
      };
    },
  },
  {
    name: "once over 1,000,000 known keys",
    async prepare(data) {
      const input = await data.file("csv");
      const command = pipeline(`export const saved = copy("${input}", "once.csv", { once: "id" });`);
      execFileSync(command[0]!, command.slice(1), { cwd: folder, stdio: "ignore" });
      const { size } = statSync(inFolder("once.csv"));
      return {
        kirke: { command, check: () => equal(statSync(inFolder("once.csv")).size, size) },
        peers: [
          {
            name: "the copy",
            command: pipeline(`export const saved = copy("${input}", "out.csv");`),
            before: () => remove("out.csv"),
            check: await data.expectFile("out.csv"),
            within: 1.5,
          },
        ],
      };
    },
  },
  ...["edn", "yaml"].map(
    (extension): Job => ({
      name: `Reader → converter → writer in ${extension.toUpperCase()}`,
      async prepare(data) {
        const input = await data.file("csv");
        const check = await data.expectFile(
          "out.parquet",
          (from) => `select * replace (replace(email, 'User', 'member') as email) from (${from})`,
        );
        const tasks = [
          { id: "in", type: "reader", input: [`file://${input}`], output: ["change"] },
          { id: "change", type: "converter", params: { from: "User", to: "member" }, output: ["out"] },
          { id: "out", type: "writer", output: ["file://out.parquet"] },
        ];
        const json = JSON.stringify([{ id: "graph", tasks }]);
        const typescript = `export const saved = write(converter(read("${input}"), { from: "User", to: "member" }), "out.parquet");`;
        return {
          kirke: {
            command: pipeline(extension === "edn" ? json.replace(/"(\w+)":/g, " :$1 ") : json, [], extension),
            check,
          },
          peers: [{ name: "in TypeScript", command: pipeline(typescript), check, within: 1.15 }],
        };
      },
    }),
  ),
  {
    name: "Clojure logic on 100,000 rows",
    async prepare() {
      const data = new Data("mixed", 100_000);
      const logic = "(mapv (fn [row] (update row :email clojure.string/lower-case)) (first ins))";
      const source = `[{:id "graph" :tasks [{:id "lower" :input ["file://${await data.file("csv")}"] :operation {:logic "${logic}"} :output ["file://out.parquet"]}]}]`;
      return { kirke: { command: pipeline(source, [], "edn"), check: await data.expectFile("out.parquet", lowered) } };
    },
  },
  ...[100, 1000].map(
    (ticks): Job => ({
      name: `kirke serve, ${ticks.toLocaleString("en")} ticks`,
      async prepare() {
        const [input, check] = [
          await new Data("mixed", 1000).file("csv"),
          await new Data("mixed", 1000).expectFile("out.parquet", lowered),
        ];
        const stopping = `let ticks = 0;\nexport const counted = saved.pipe(() => void (++ticks === ${ticks} && process.kill(process.pid)));`;
        const [program, file] = pipeline(perRow(input, "out.parquet", 'every: "10ms",') + stopping);
        return { kirke: { command: [program!, "serve", file!], check } };
      },
    }),
  ),
  {
    name: "The TUI on 10,000,000 rows",
    needs: ["script"],
    async prepare() {
      const data = new Data("mixed", 10_000_000);
      const [command, check] = [
        pipeline(perRow(await data.file("parquet"), "out.parquet")),
        await data.expectFile("out.parquet", lowered),
      ];
      return {
        kirke: {
          command: ["script", "-qec", `stty cols 100 rows 30; env -u CI TERM=xterm ${command.join(" ")}`, "/dev/null"],
          check,
        },
        peers: [{ name: "plain lines", command, check, within: 1.05 }],
      };
    },
  },
];

export const engineJobs: Job[] = fixedJobs.map((job) => ({ ...job, fixed: true }));
