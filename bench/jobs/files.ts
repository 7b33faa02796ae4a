import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { Data, duck } from "../data.ts";
import type { Job, Race } from "../job.ts";
import { executable, folder, inFolder, kirke, peerScript, pipeline, remove } from "../workspace.ts";

export const lowered = (from: string): string =>
  `select * replace (lower(email) as email), amount * qty as total from (${from})`;

/** The function that the peers' scripts apply too. */
export const perRow = (from: string, to: string, options = ""): string => `const rows = defineTask({
  each: read("${from}"),
  run: (row) => ({ ...row, email: row.email.toLowerCase(), total: row.amount * row.qty }),${options}
});
export const saved = write(rows, "${to}");`;

const duckdb = (sql: string): string[] => ["duckdb", "-c", sql];

async function toParquet(data: Data, extension: string, within: number): Promise<Race> {
  const [input, check] = [await data.file(extension), await data.expectFile("out.parquet")];
  const before = (): void => remove("out.parquet");
  return {
    kirke: { command: kirke("copy", input, "out.parquet"), before, check },
    peers: [{ name: "DuckDB CLI", command: duckdb(`copy (from '${input}') to 'out.parquet'`), before, check, within }],
  };
}

/** A format that DuckDB cannot read is checked by reading it back. */
function otherFormat(name: string, extension: string, rows: number): Job[] {
  const sample = new Data("mixed", rows);
  const convert = (from: string, to: string): unknown =>
    execFileSync(executable, ["copy", from, to], { cwd: folder, stdio: "ignore" });
  const label = `${rows.toLocaleString("en")} rows`;
  return [
    {
      name: `Parquet → ${name}, ${label}`,
      fixed: true,
      async prepare() {
        const matches = await sample.expectFile("out.parquet");
        const check = (): unknown => {
          convert(`out.${extension}`, "out.parquet");
          return matches();
        };
        return {
          kirke: {
            command: kirke("copy", await sample.file("parquet"), `out.${extension}`),
            before: () => remove(`out.${extension}`),
            check,
          },
        };
      },
    },
    {
      name: `${name} → Parquet, ${label}`,
      fixed: true,
      async prepare() {
        convert(await sample.file("parquet"), `in.${extension}`);
        return {
          kirke: {
            command: kirke("copy", `in.${extension}`, "out.parquet"),
            check: await sample.expectFile("out.parquet"),
          },
        };
      },
    },
  ];
}

export const fileJobs: Job[] = [
  {
    name: "CSV → function → CSV",
    needs: ["mlr"],
    async prepare(data) {
      const [input, check] = [await data.file("csv"), await data.expectFile("out.csv", lowered)];
      const before = (): void => remove("out.csv");
      return {
        kirke: { command: pipeline(perRow(input, "out.csv")), before, check },
        peers: [
          { name: "csv-parse script", command: peerScript("csv.mjs", input, "out.csv"), before, check, faster: 4 },
          {
            name: "Miller",
            command: `mlr --csv put '$email = tolower($email); $total = $amount * $qty' ${input} > out.csv`,
            before,
            check,
            faster: 1,
          },
        ],
      };
    },
  },
  {
    name: "CSV → function of the whole row → CSV",
    async prepare(data) {
      const [input, check] = [await data.file("csv"), await data.expectFile("out.csv", lowered)];
      const before = (): void => remove("out.csv");
      // Handing the row to another function makes every column cross into JavaScript and back.
      const source = `const whole = (row) => row;\n${perRow(input, "out.csv").replace("...row", "...whole(row)")}`;
      return {
        kirke: { command: pipeline(source), before, check },
        peers: [
          { name: "csv-parse script", command: peerScript("csv.mjs", input, "out.csv"), before, check, faster: 4 },
        ],
      };
    },
  },
  {
    name: "JSON Lines → function → JSON Lines",
    async prepare(data) {
      const [input, check] = [await data.file("jsonl"), await data.expectFile("out.jsonl", lowered)];
      const before = (): void => remove("out.jsonl");
      return {
        kirke: { command: pipeline(perRow(input, "out.jsonl")), before, check },
        peers: [
          { name: "readline script", command: peerScript("jsonl.mjs", input, "out.jsonl"), before, check, faster: 2 },
        ],
      };
    },
  },
  {
    name: "CSV → SQL → Parquet",
    needs: ["duckdb"],
    async prepare(data) {
      const query = (from: string): string =>
        `select * replace (lower(email) as email), amount * qty as total from ${from} where qty > 4`;
      const [input, check] = [
        await data.file("csv"),
        await data.expectFile("out.parquet", (from) => query(`(${from})`)),
      ];
      const before = (): void => remove("out.parquet");
      return {
        kirke: {
          command: pipeline(`export const saved = write(sql\`${query(`\${read("${input}")}`)}\`, "out.parquet");`),
          before,
          check,
        },
        peers: [
          {
            name: "DuckDB CLI",
            command: duckdb(`copy (${query(`'${input}'`)}) to 'out.parquet'`),
            before,
            check,
            within: 1.25,
          },
        ],
      };
    },
  },
  { name: "CSV → Parquet", needs: ["duckdb"], prepare: (data) => toParquet(data, "csv", 1.4) },
  { name: "JSON Lines → Parquet", needs: ["duckdb"], prepare: (data) => toParquet(data, "jsonl", 1.5) },
  { name: "Gzipped CSV → Parquet", needs: ["duckdb"], fixed: true, prepare: (data) => toParquet(data, "csv.gz", 1.4) },
  {
    name: "1,000 small CSV files → Parquet",
    needs: ["duckdb"],
    fixed: true,
    async prepare() {
      const sample = new Data("mixed", 100_000);
      mkdirSync(inFolder("parts"));
      await duck(`create or replace table parts as ${sample.sql}`);
      for (let part = 0; part < 1000; part++)
        await duck(`copy (from parts where (id - 1) // 100 = ${part}) to '${inFolder(`parts/${part}.csv`)}'`);
      const check = await sample.expectFile("out.parquet");
      return {
        kirke: { command: kirke("copy", "parts/*.csv", "out.parquet"), check },
        peers: [
          {
            name: "DuckDB CLI",
            command: duckdb("copy (from read_csv('parts/*.csv', union_by_name = true)) to 'out.parquet'"),
            check,
            within: 1.4,
          },
        ],
      };
    },
  },
  ...otherFormat("xlsx", "xlsx", 100_000),
  ...otherFormat("YAML", "yaml", 20_000),
];
