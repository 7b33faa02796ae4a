import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { kirke, spawnKirke, tempFolder, writeFiles } from "../../../test/cli.ts";
import { parsed } from "../../../test/cluster.ts";

const prelude = `import { appendFileSync, existsSync } from "node:fs";
import { defineTask, param, read, sql, write } from "kirke";
const ran = (name: unknown) => appendFileSync("ran.txt", name + " ");
const trap = () => {
  if (existsSync("kill")) process.kill(process.pid, "SIGKILL");
  if (existsSync("fail")) throw new Error("trapped");
};
`;

function project(pipeline, files = {}) {
  const cwd = tempFolder({ "p.ts": prelude + pipeline, ...files });
  const path = (name) => join(cwd, name);
  return {
    cwd,
    text: (name) => readFileSync(path(name), "utf8"),
    remove: (name) => rmSync(path(name)),
    edit: (name, from, to) => writeFileSync(path(name), readFileSync(path(name), "utf8").replace(from, to)),
    /** Runs it, and gives the names that `ran` got this time. */
    async run(...args) {
      rmSync(path("ran.txt"), { force: true });
      const result = await kirke(["p.ts", ...args], { cwd });
      return { ...result, ran: existsSync(path("ran.txt")) ? this.text("ran.txt").trim() : "" };
    },
  };
}

const five = `import { scale } from "./helper.ts";
export const offset = param({ default: 0 });
const unrelated = () => "a";
const one = defineTask({ *run() { ran(1); yield { n: scale(1) }; } });
const two = defineTask({ needs: { one, offset }, async run({ one, offset }) { ran(2); return (await one.all())[0].n + offset; } });
const three = defineTask({ needs: { two }, run({ two }) { ran(3); return [two]; } });
const four = defineTask({ each: three, run(n) { ran(4); trap(); return n + 100 + unrelated().length; } });
export const last = four.pipe((rows) => { ran(5); return rows.all(); });`;
const helper = { "helper.ts": "export const scale = (n: number) => n * 10;" };

test.each(["fail", "kill"])(
  "after a %s in the fourth task and an edit to it, the first three are kept",
  async (how) => {
    const p = project(five, { ...helper, [how]: "" });
    expect((await p.run()).ran).toBe("1 2 3 4");
    p.remove(how);
    p.edit("p.ts", "n + 100", "n + 200");
    expect(await p.run("--resume", "--print", "last")).toMatchObject({
      code: 0,
      ran: "4 5",
      stdout: "[211]\n",
      stderr: expect.stringContaining("one, two, three"),
    });
    expect((await p.run("--resume")).ran).toBe("1 2 3 4 5");
  },
);

test("an edit to a helper reruns all that could use it, and a new param all that follows it", async () => {
  const p = project(five, { ...helper, fail: "" });
  await p.run();
  p.edit("helper.ts", "10", "20");
  expect((await p.run("--resume")).ran).toBe("1 2 3 4");
  expect((await p.run("--resume", "--offset", "1")).ran).toBe("2 3 4");
  expect((await p.run()).ran).toBe("1 2 3 4");
});

const vatOf = `const taxed = defineTask({ run() { ran("taxed"); return vat(); } });
export const last = taxed.pipe((n) => { trap(); return n; });`;

test.each([
  [
    "an imported object",
    `import { settings } from "./s.ts"; settings.vat = 19; const vat = () => settings.vat;`,
    "p.ts",
  ],
  ["an initializer", "const s = {}; const unused = Object.assign(s, { vat: 19 }); const vat = () => s.vat;", "p.ts"],
  ["a global", `import "./global.ts"; const vat = () => globalThis.rate;`, "global.ts"],
  ["JSON", `import s from "./s.json"; const vat = () => s.vat;`, "s.json"],
  ["a module that a function imports", `const vat = async () => (await import("./s.json")).default.vat;`, "s.json"],
  ["a function that is a task's too", "const vat = () => 19;\nexport const other = defineTask({ run: vat });", "p.ts"],
  [
    "a definition that is an object",
    "const d = { run: () => 19 }, vat = d.run;\nexport const other = defineTask(d);",
    "p.ts",
  ],
])("a resume sees a change to %s", async (_, setup, file) => {
  const p = project(`${setup}\n${vatOf}`, {
    "s.ts": "export const settings = { vat: 0 };",
    "global.ts": "globalThis.rate = 19;",
    "s.json": '{ "vat": 19 }',
    fail: "",
  });
  await p.run();
  p.remove("fail");
  p.edit(file, "19", "21");
  expect((await p.run("--resume", "--print", "last")).stdout).toBe("21\n");
});

test.each([
  ["function", "p.ts", "* 1", "* 2"],
  ["input file", "in.csv", "19", "38"],
])("a task that starts another runs again after a change to that one's %s", async (_, file, from, to) => {
  const p = project(
    `export const other = read("in.csv").pipe(async (rows) => (await rows.all())[0].vat * 1);
    export const last = defineTask({ run: (ctx) => ctx.run(other) }).pipe((n) => { trap(); return n; });`,
    { "in.csv": "vat\n19\n", fail: "" },
  );
  await p.run("--only", "last");
  p.remove("fail");
  p.edit(file, from, to);
  expect((await p.run("--resume", "--print", "last")).stdout).toBe("38\n");
});

test.each([
  ["a function with a name", "function mended() { return broken; }\nexport const last = first.pipe(mended);"],
  [
    "an arrow with a name",
    "const mended = () => broken;\nexport const last = defineTask({ needs: { first }, run: mended });",
  ],
  ["a query", `export const last = sql\`select broken\nfrom \${first}\`;`],
  [
    "a query with options",
    `export const last = defineTask({ retries: 0, query: sql\`select broken from \${first}\` });`,
  ],
  ["an each", `export const last = defineTask({ each: sql\`select *\nfrom \${first}\`, run: () => broken });`],
])("mending %s keeps the task before it", async (_, failing) => {
  const p = project(`const first = defineTask({ run() { ran(1); return [{ n: 1 }]; } });\n${failing}`);
  expect(await p.run()).toMatchObject({ code: 1, ran: "1" });
  p.edit("p.ts", "broken", "1");
  expect(await p.run("--resume")).toMatchObject({ code: 0, ran: "" });
});

test("in YAML, mending an operation keeps the task before it, and a change to what it imports does not", async () => {
  const module = (value) => `{ logic: { type: module, value: ${value} } }`;
  const cwd = tempFolder({
    "p.yaml": `tasks:
      - { id: first, operation: ${module("first.ts")} }
      - { id: last, input: first, operation: ${module("last.ts")} }`,
    "s.ts": "export const settings = { vat: 0 };",
    "first.ts": `import { settings } from "./s.ts"; export default () => (console.log("ran first"), settings.vat);`,
    "last.ts": `import { settings } from "./s.ts"; settings.vat = 19; export default (ins) => broken;`,
  });
  const resumeWith = (from, to) => {
    writeFiles(cwd, { "last.ts": readFileSync(join(cwd, "last.ts"), "utf8").replace(from, to) });
    return kirke(["p.yaml", "--resume", "--print", "last"], { cwd });
  };
  expect((await kirke(["p.yaml"], { cwd })).stderr).toContain("ran first");
  expect((await resumeWith("broken", "stillBroken")).stderr).not.toContain("ran first");
  expect((await resumeWith(/19.*/, "21; export default (ins) => ins[0];")).stdout).toBe("21\n");
});

test("an edit to a helper makes no commit a second time", async () => {
  const p = project(
    `const helper = () => "a";
    const rows = sql\`select 1 as n\`;
    const emptied = write(rows, "both.csv");
    const effects = [
      write(sql\`select 2 as n\`, "both.csv", { mode: "append", after: [emptied] }),
      write(rows, "log.csv", { mode: "append" }),
      write(rows, "new.sqlite", { table: "t" }),
      defineTask({ effect: true, run: () => ran("effect") }),
    ];
    export const last = defineTask({ after: effects, run: () => (trap(), helper()) });`,
    { fail: "" },
  );
  await p.run();
  p.remove("fail");
  p.edit("p.ts", '"a"', '"b"');
  expect(await p.run("--resume", "--print", "last")).toMatchObject({ code: 0, ran: "", stdout: '"b"\n' });
  expect([p.text("log.csv"), p.text("both.csv")]).toEqual(["n\n1\n", "n\n1\n2\n"]);
});

test("a changed input file is read again, and a result that is not data is made again", async () => {
  const p = project(
    `const total = read("in.csv").pipe(async (rows) => { ran("total"); return rows.count; });
    const client = defineTask({ run() { ran("client"); return new Map([["k", 1]]); } });
    const early = defineTask({ needs: { client }, run() { ran("early"); return 1; } });
    export const last = defineTask({ needs: { total, client, early }, run({ total, client }) { trap(); return total + client.get("k")!; } });`,
    { "in.csv": "a\n1\n", fail: "" },
  );
  await p.run();
  expect((await p.run("--resume")).ran).toBe("client");
  p.remove("fail");
  writeFiles(p.cwd, { "in.csv": "a\n1\n2\n" });
  const { ran, stdout } = await p.run("--resume", "--print", "last");
  expect([ran.split(" ").sort(), stdout]).toEqual([["client", "total"], "3\n"]);
});

test("two reads of one database are read again together", async () => {
  const p = project(
    `const users = read("shop.sqlite", { table: "users" });
    const orders = read("shop.sqlite", { table: "orders" });
    const saved = write(users, "copy.sqlite", { table: "users" });
    export const last = defineTask({ needs: { users, orders, saved }, run: trap });`,
    { fail: "" },
  );
  using shop = new DatabaseSync(join(p.cwd, "shop.sqlite"));
  shop.exec(
    "create table users (id); create table orders (id); insert into users values (1); insert into orders values (1)",
  );
  await p.run();
  p.remove("fail");
  // A kill between the two checkpoints leaves only one of them.
  using state = new DatabaseSync(join(p.cwd, ".kirke/state.sqlite"));
  state.exec("delete from checkpoints where task = 'orders'");
  const { events, code } = parsed(await p.run("--resume", "--json"));
  const statusOf = (name) => events.find(({ type, task }) => type === "task-end" && task === name).status;
  expect([code, statusOf("users"), statusOf("saved")]).toEqual([0, "done", "kept"]);
});

const appending = `export const rows = sql\`select 1 as n\`;
export const saved = write(rows, "log.csv", { mode: "append" });
export const last = saved.pipe(({ rows }) => { trap(); return rows; });`;

test.each(["fail", "kill"])("after a %s, only --fresh repeats an append", async (how) => {
  const p = project(appending, { [how]: "" });
  await p.run();
  p.remove(how);
  expect(await p.run()).toMatchObject({ code: 2, stderr: expect.stringMatching(/saved[\s\S]*--resume[\s\S]*--fresh/) });
  expect(await p.run("--print", "rows")).toMatchObject({ code: 0 });
  p.edit("p.ts", "select 1", "select 2");
  expect(await p.run("--resume")).toMatchObject({ code: 0 });
  expect(p.text("log.csv")).toBe("n\n1\n");
  await p.run("--fresh");
  expect(p.text("log.csv")).toBe("n\n1\n2\n");
});

test.each([
  [
    "a table",
    "sql`select i as value from range(40) t(i)`.pipe(async (rows) => (await rows.all()).map(({ value }) => value))",
  ],
  [
    "a generator that is still running",
    "defineTask({ async *run() { for (let n = 0; n < 40; n++) { yield n; await new Promise((r) => setTimeout(r, 12)); } } })",
  ],
])("a slow each over %s goes on from its last finished item", async (_, source) => {
  const p = project(
    `const items = ${source};
    export const last = defineTask({ each: items, async run(n: number) {
      await new Promise((resolve) => setTimeout(resolve, 2));
      if (n === 25) trap();
      ran(n);
      return { n, half: n < 30 ? n : n / 4 };
    } });`,
    { fail: "" },
  );
  await p.run();
  p.remove("fail");
  const { ran, stdout } = await p.run("--resume", "--print", "last");
  expect(ran.split(" ")).toEqual(Array.from({ length: 15 }, (_, n) => String(n + 25)));
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toEqual(Array.from({ length: 40 }, (_, n) => ({ n, half: n < 30 ? n : n / 4 })));
});

test("a synchronous each starts again, however slow, so that its counter does too", async () => {
  const p = project(
    `let count = 0;
    export const last = defineTask({ each: ["a", "b", "c"], run(item) {
      for (const began = Date.now(); Date.now() - began < 3; );
      if (item === "c") trap();
      return ++count;
    } });`,
    { fail: "" },
  );
  await p.run();
  p.remove("fail");
  expect((await p.run("--resume", "--print", "last")).stdout).toBe("1\n2\n3\n");
});

test("an each with effects that was killed neither starts over unasked nor skips an item", async () => {
  const p = project(
    `export const sent = defineTask({ each: [1, 2, 3, 4], effect: true, async run(n) {
      await new Promise((resolve) => setTimeout(resolve, 5));
      if (n === 3) trap();
      ran(n);
    } });`,
    { kill: "" },
  );
  expect((await p.run()).ran).toBe("1 2");
  p.remove("kill");
  expect((await p.run()).code).toBe(2);
  p.edit("p.ts", "[1, 2, 3, 4]", "[2, 1, 3, 4]");
  expect(await p.run("--resume")).toMatchObject({
    code: 2,
    ran: "",
    stderr: expect.stringContaining("no longer begins with them"),
  });
  p.edit("p.ts", "[2, 1, 3, 4]", "[1, 2, 3, 4]");
  expect(await p.run("--resume")).toMatchObject({ code: 0, ran: "3 4" });
});

test("a kill between a write and the saving of its cursor neither loses nor doubles a row", async () => {
  const p = project(
    `export const saved = write(read("in.csv", { cursor: "id" }), "log.csv");
    export const last = saved.pipe(trap);`,
    { "in.csv": "id\n1\n", kill: "" },
  );
  await p.run();
  p.remove("kill");
  writeFiles(p.cwd, { "in.csv": "id\n1\n2\n" });
  expect([(await p.run()).code, (await p.run("--resume")).code, p.text("log.csv")]).toEqual([2, 0, "id\n1\n"]);
  await p.run();
  expect(p.text("log.csv")).toBe("id\n1\n2\n");
});

test("a second run of a pipeline is told who holds it", async () => {
  const p = project(`export const wait = defineTask({ run: ({ log, signal }) => new Promise((resolve) => {
    log("holding");
    const timer = setTimeout(resolve, 60_000);
    signal.onabort = () => resolve(clearTimeout(timer));
  }) });`);
  const first = spawnKirke(["p.ts"], { cwd: p.cwd });
  await first.waitFor("holding");
  expect(await p.run()).toMatchObject({ code: 2, stderr: expect.stringContaining(`process ${first.child.pid}`) });
  first.child.kill("SIGINT");
  expect((await first.done).code).toBe(130);
});

test("an effect that no export reaches is an error in the entry file, and a notice elsewhere", async () => {
  const orphan = `write([{ a: 1 }], "never.csv");\n`;
  const entry = project(`${orphan}export const one = defineTask({ run: () => 1 });`);
  expect(await entry.run()).toMatchObject({ code: 2, stderr: expect.stringContaining("would never run") });
  const imported = project(`import "./other.ts"; export const one = defineTask({ run: () => 1 });`, {
    "other.ts": `import { write } from "kirke";\n${orphan}`,
  });
  expect(await imported.run()).toMatchObject({ code: 0, stderr: expect.stringContaining("other.ts:2 did not run") });
});

test.each(["fail", "kill"])("after a %s, effects that finished behind a slow call are not repeated", async (how) => {
  const p = project(
    `export const sent = defineTask({ each: read("in.csv"), effect: true, concurrency: 3, async run({ n }) {
      if (n === 0) { await new Promise((go) => setTimeout(go, 700)); trap(); }
      ran(n);
      return { n };
    } });`,
    { "in.csv": "n\n0\n1\n2\n2\n3\n", [how]: "" },
  );
  expect((await p.run()).ran).toBe("1 2 2 3");
  p.remove(how);
  expect((await p.run()).code).toBe(2);
  p.edit("in.csv", "3", "3\n2");
  const { ran, stdout } = await p.run("--resume", "--print", "sent");
  expect([ran, stdout.match(/\d/g).join("")]).toEqual(["2 0", "012232"]);
});

test("an each that goes on from an item has the state that the items before it left", async () => {
  const p = project(
    `export const totals = defineTask({ each: sql\`select * from range(1, 5) t(n)\`, effect: true, run({ n }, { state }) {
      if (n === 3) trap();
      return (state.total = (state.total ?? 0) + n);
    } }).pipe((rows) => rows.all());`,
    { fail: "" },
  );
  await p.run();
  p.remove("fail");
  expect((await p.run("--resume", "--print", "totals")).stdout).toBe("[1,3,6,10]\n");
});

test("an append that has been renamed is not repeated", async () => {
  const p = project(
    `const saved = write(sql\`select 1 as n\`, "out.csv", { mode: "append" });
    export const last = saved.pipe(trap);`,
    { fail: "" },
  );
  await p.run();
  p.remove("fail");
  p.edit("p.ts", /saved/g, "stored");
  expect((await p.run("--resume")).code).toBe(0);
  expect(p.text("out.csv")).toBe("n\n1\n");
});

test("an edit to a function that fills a variable reruns the tasks that use the variable", async () => {
  const p = project(
    `const rates = {};
    function fill() { rates.eur = 2; }
    fill();
    const rate = defineTask({ run: () => rates.eur });
    export const last = rate.pipe((n) => { trap(); return n; });`,
    { fail: "" },
  );
  await p.run();
  p.remove("fail");
  p.edit("p.ts", "eur = 2", "eur = 3");
  expect((await p.run("--resume", "--print", "last")).stdout).toBe("3\n");
});

test("an append is not repeated because another effect holds its cursor back", async () => {
  const p = project(
    `const rows = read("in.csv", { cursor: "n" });
    export const a = write(rows, "a.csv");
    export const b = defineTask({ needs: { rows }, effect: true, onError: "skip", run({ rows }) { trap(); ran(rows.count); } });`,
    { "in.csv": "n\n1\n" },
  );
  expect((await p.run("--only", "a")).stderr).toContain("--resume");
  expect((await p.run()).code).toBe(2);
  expect((await p.run("--resume")).ran).toBe("1");
  writeFiles(p.cwd, { "in.csv": "n\n1\n2\n3\n", fail: "" });
  expect((await p.run()).code).toBe(0);
  p.remove("fail");
  expect((await p.run()).code).toBe(2);
  expect((await p.run("--resume")).ran).toBe("2");
  expect((await p.run()).ran).toBe("0");
  expect(p.text("a.csv")).toBe("n\n1\n2\n3\n");
});

test("a branch that returns skip does not make the append beside it repeat", async () => {
  const p = project(
    `import { skip } from "kirke";
    const rows = read("in.csv", { cursor: "n" });
    export const a = write(rows, "a.csv");
    export const alert = defineTask({ needs: { many: rows.pipe(() => skip) }, effect: true, run: ran });`,
    { "in.csv": "n\n1\n" },
  );
  expect([(await p.run()).code, (await p.run()).code, p.text("a.csv")]).toEqual([0, 0, "n\n1\n"]);
});

test.each([
  ["", "log"],
  [", through another task", "defineTask({ run: (ctx) => ctx.run(log) })"],
])("a plain run stops before it repeats an append that ctx.run started%s", async (_, started) => {
  const p = project(
    `const log = write(sql\`select 1 as n\`, "log.csv", { mode: "append" });
    export const last = defineTask({ run: (ctx) => ctx.run(${started}) }).pipe(trap);`,
    { fail: "" },
  );
  await p.run();
  p.remove("fail");
  expect([(await p.run()).code, (await p.run("--resume")).code, p.text("log.csv")]).toEqual([2, 0, "n\n1\n"]);
});

test("a resumed each keeps its rejects beside those of its input, so `once` tries them again", async () => {
  const p = project(
    `import { validator } from "kirke";
    export const sent = defineTask({
      each: sql\`select * from range(5) t(n)\`, effect: true, once: "n",
      triggers: { input: [validator({ column: "n", predicate: "min", value: 1, onError: "skip" })] },
      onError(error, { n }) { if (n === 4) throw error; },
      run({ n }) { if (n % 2 === 0) trap(); ran(n); },
    });`,
    { fail: "" },
  );
  expect((await p.run()).ran).toBe("1 3");
  p.remove("fail");
  expect([(await p.run("--resume")).ran, (await p.run()).ran]).toEqual(["4", "2"]);
});
