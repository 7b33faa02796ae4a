import { globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kirke, tempFolder } from "./cli.ts";
import { freePort } from "./servers/programs.ts";

const MARKER = "m4rker";
const port = await freePort();

/** Runs commands that fail, and gives all that they show and store, names of files included. */
async function tracesOf(files, commands, env) {
  const cwd = tempFolder(files);
  const traces = [];
  for (const args of commands) {
    const { code, stdout, stderr } = await kirke(args, { cwd, env });
    expect([code > 0, stderr]).toEqual([true, expect.not.stringContaining("bug in Kirke")]);
    traces.push(stdout + stderr);
  }
  for (const path of globSync(["**/*", ".kirke/**/*"], { cwd }).filter((path) => !(path in files)))
    traces.push(path, statSync(join(cwd, path)).isFile() ? readFileSync(join(cwd, path), "latin1") : "");
  return traces.join("\n");
}

const locations = [
  `host=127.0.0.1 port=${port} password=${MARKER}`,
  `host=127.0.0.1 port=${port} password=open ${MARKER} dbname=shop`,
  `password='${MARKER} host=127.0.0.1 port=${port}`,
  `host=127.0.0.1 port=${port} pasword=${MARKER}`,
  `postgres://127.0.0.1:${port}/db?password=a&${MARKER}`,
  `postgres://ann:${MARKER}/db`,
  `postgres://ann:a/${MARKER}?x=1@127.0.0.1:${port}/db`,
  `postgres:/ann:${MARKER}@127.0.0.1:${port}/db`,
  `postgres//ann:${MARKER}@127.0.0.1:${port}/db`,
  `postgress://ann:${MARKER}@127.0.0.1:${port}/db`,
  `postgresql+psycopg2://ann:${MARKER}@127.0.0.1:${port}/db`,
  `DATABASE_URL=postgres://ann:${MARKER}@127.0.0.1:${port}/db`,
  `ann:${MARKER}@tcp(127.0.0.1:${port})/db`,
  `Host=127.0.0.1;Port=${port};Password=${MARKER};Database=db`,
  `jdbc:sqlserver://127.0.0.1:${port};password=${MARKER}`,
  `sqlite:a.db?key=${MARKER}`,
];
const imports = 'import { param, read, write } from "kirke";\n';

test("a password in a pipeline's location is neither shown nor stored, whatever is wrong with the location", async () => {
  const lines = (task) => locations.map((location) => `  ${task(JSON.stringify(location))},\n`).join("");
  const reads = `export const reads = [\n${lines((location) => `read(${location}).pipe(String)`)}];`;
  const writes = `export default [\n${lines((location) => `write([{ a: 1 }], ${location}, { after: reads })`)}];`;
  const files = { "p.ts": `${imports}${reads}\n${writes}` };
  const traces = await tracesOf(files, [["p.ts"], ["check", "p.ts"]]);
  expect(traces).toContain(`${2 * locations.length} problems`);
  expect(traces.split("\n").filter((line) => line.includes(MARKER))).toEqual([]);
});

test("nor is one in a param", async () => {
  const tasks = locations.map((_, at) => `export const p${at} = param();\nexport const r${at} = read(p${at});`);
  const flags = locations.flatMap((location, at) => (at % 2 ? [`--p${at}`, location] : [`--p${at}=${location}`]));
  const traces = await tracesOf({ "p.ts": imports + tasks.join("\n") }, [
    ["p.ts", ...flags],
    ["p.ts", "--json", ...flags],
  ]);
  expect(traces.split("\n").filter((line) => line.includes(MARKER))).toEqual([]);
});

test("nor is one in YAML, or one given to kirke copy", async () => {
  const files = {
    "a.csv": "a\n1\n",
    "p.yaml": `- id: g\n  tasks:\n    - id: a\n      type: reader\n      input:\n        - url: ${locations[0]}\n`,
  };
  const commands = [["p.yaml"], ["copy", "a.csv", locations[0]], ["copy", "a.csv", locations[11], "--format", "csv"]];
  expect(await tracesOf(files, commands)).not.toContain(MARKER);
});

test.each([`postgres://ann:${MARKER}@127.0.0.1:${port}/state`, `s3://bucket/${MARKER}`, locations[0]])(
  "KIRKE_STATE=%s is refused, and no folder is made",
  async (KIRKE_STATE) => {
    const files = { "p.ts": `${imports}export const saved = write([{ a: 1 }], "out.csv");` };
    const traces = await tracesOf(files, [["p.ts"], ["runs"]], { KIRKE_STATE });
    expect(traces).toMatch(/^(.*KIRKE_STATE must be the path of a folder.*\n.*mount a volume.*\n+){2}$/);
    expect(traces).not.toContain(MARKER);
  },
);
