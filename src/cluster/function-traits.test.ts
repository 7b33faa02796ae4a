import { expect, test } from "vitest";
import { traitsOf } from "./function-traits.ts";

test.each([
  ["(row) => ({ ...row, n: ++count })", "count"],
  ["function (row) { if (seen.has(row.id)) return skip; seen.add(row.id); return row; }", "seen"],
  ["async run(row) { totals[row.state] ??= 0; }", "totals"],
  ["(row, { seen }) => { seen.add(row.id); }", "seen"],
  ["(row, ctx) => { const { seen } = ctx; seen.add(row.id); }", "seen"],
  ["(row, ctx) => ctx.state.last", "ctx.state"],
  ["(row, { state: kept }) => kept.last", "ctx.state"],
  ["(row, ctx) => { const { state } = ctx; return state.last; }", "ctx.state"],
  ["(row, ctx) => { row.state = row.state.trim(); ctx.log(row.state); return row; }", undefined],
  ["({ id }) => { const parts = []; for (let i = 0; i < 3; i++) parts.push(id); return parts; }", undefined],
  ["async (row) => { await cache.set(row.id, row); }", undefined],
])("what %s keeps between items", (code, keeps) => {
  expect(traitsOf(code, 1).keeps).toBe(keeps);
});

test.each([
  ["(ctx) => ctx.run(other)", true],
  ["async run({ run }) { await run(other); }", true],
  ["({ db }) => db.run('vacuum')", false],
  ["function max() { [native code] }", false],
])("whether %s starts tasks", (code, starts) => {
  expect(traitsOf(code, 0).startsTasks).toBe(starts);
});
