import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../../test/cli.ts";
import { defineTask, run, sql } from "../../index.ts";
import { rowUse } from "../../planner/columns-used.ts";

test.each([
  ["(row) => ({ ...row, total: row.a * row['b c'] })", ["total", "a", "b c"], true],
  ["run(row, ctx) { if (!row?.a) return skip; row.b = ctx.row; return row; }", ["a", "b"], true],
  ["({ a, b: renamed = 1, ...rest }) => (a ? { ...rest, renamed } : skip)", ["a", "b", "renamed"], true],
  ["({ a }) => a + 1", ["a"], false],
  ["(row) => ({ row: row.a.trim() })", ["a"], false],
])("%s uses only the keys that it names", async (source, names, passes) => {
  expect(await rowUse(source)).toMatchObject({ names: new Set(names), passes });
});

test.each([
  "(row) => helper(row)",
  "(row) => ({ row })",
  "(row) => ({ ...row, copy: { ...row } })",
  "(row) => ({ first: 1, ...row })",
  "(row) => ({ ...row, ...extra })",
  "(row) => ({ ...row, [key]: 1 })",
  "(row) => ({ ...row, get all() { return Object.keys(this); } })",
  "(row) => row[key]",
  "(row) => row.hasOwnProperty('a')",
  "(row) => [1].map(() => ({ ...row }))",
  "(row) => (row.a ? row : { b: 1 })",
  "(row) => { delete row.a; return row; }",
  "(row) => { delete row?.a; return row; }",
  "(row) => { const skip = {}; return row.a ? row : skip; }",
  "(row) => { for (const key in row) seen.add(key); return row; }",
  "(row) => { row = other; return row; }",
  "(row) => { if (row.a) return; return row; }",
  "(row) => { if (row.a) return skip; if (row.b) return row; }",
  "function (row) { return arguments[0].b; }",
  "(row, ctx = save(row)) => 1",
  "({ [key]: a }) => a",
  "([a]) => a",
  "(...all) => all[0].a",
  "*run(row) { yield row; }",
  "function () { [native code] }",
  "(row) => ({ ...row, toJSON: helper })",
  "(row) => { row.f = helper; return (row?.f)(); }",
  "function (row) { with (other) return row; }",
])("%s may use any key", async (source) => {
  expect(await rowUse(source)).toBeUndefined();
});

test("a function gives the same table whether or not its unseen columns stay behind", async () => {
  const functions = [
    "(row) => ({ ...row, name: row.name.toUpperCase(), total: row.price * 3 })",
    "(row) => (row.id % 7 === 0 || row.id < 3000 ? skip : { ...row, ID: row.id, price: row.id === 59_999 ? 'late' : row.price })",
    "({ name, id, ...rest }) => ({ ...rest, id: -id })",
    "(row) => { if (row.id === 59_999) row.late = 1; return row; }",
    "(row) => (row.id < 0 ? row : skip)",
    "({ day }) => day",
    "(row) => ({ ...row })",
  ];
  const cwd = tempFolder({
    "p.ts": `import { defineTask, skip, sql } from "kirke";
      const rows = sql\`select i as id, 'name ' || i as name, 1.25 as price, date '2020-01-01' + (i % 99)::int as day, {a: [i]} as deep from range(60000) t(i)\`;
      const outcome = (run) => defineTask({ each: rows, run }).pipe(async (rows) => JSON.stringify([rows.count, rows.columns, await rows.all()]));
      export const same = [${functions}].map((run) =>
        defineTask({ needs: { narrow: outcome(run), whole: outcome((...all) => run(...all)) }, run: ({ narrow, whole }) => narrow === whole || [narrow.slice(0, 500), whole.slice(0, 500)] }));`,
  });
  const { stdout, stderr } = await kirke(["p.ts", "--print", "same"], { cwd });
  expect(Object.values(JSON.parse(stdout || "null") ?? [stderr])).toEqual(functions.map(() => true));
});

test("a wrapper is not taken for the function whose source it gives", async () => {
  const rows = sql`select i as id, 'n' || i as name, 1 as other from range(100000) t(i)`;
  const tag = (config, row) => ({ ...row, tag: config.tag });
  const wrapped = Object.assign((...given) => tag({ tag: "x" }, ...given), { toString: () => String(tag) });
  const proxied = new Proxy(tag, { apply: (inner, _, [row]) => inner({ tag: "x" }, row) });
  const tasks = [wrapped, proxied, tag.bind(null, { tag: "x" })].map((run) => defineTask({ each: rows, run }));
  for (const found of (await run(tasks.map((task) => sql`from ${task} where id = 99999`))).results)
    expect(found).toEqual([{ id: 99999, name: "n99999", other: 1, tag: "x" }]);
});

test("no query makes DuckDB filter one side of the rejoined columns alone", async () => {
  const rows = sql`select i as id, i as hidden, 'n' || i as name from range(400000) t(i)`;
  const doubled = defineTask({ each: rows, run: (row) => ({ ...row, twice: row.id * 2 }) });
  const keys = sql`select * from (values (300000, 600000), (399999, 799998)) t(hidden, twice)`;
  const queries = [
    sql`from ${doubled} where hidden >= 399998`,
    sql`from ${doubled} where twice in (600000, 700000)`,
    sql`select d.* from ${doubled} d join ${keys} using (hidden)`,
    sql`from ${doubled} semi join ${keys} using (twice)`,
    sql`from ${doubled} order by hidden desc limit 2`,
    sql`from ${doubled} order by twice desc limit 2`,
    sql`from ${doubled} limit 2 offset 300000`,
  ];
  for (const found of (await run(queries)).results) {
    expect(found.map(({ hidden, twice, name }) => [twice / hidden, name === `n${hidden}`])).toEqual([
      [2, true],
      [2, true],
    ]);
  }
});
