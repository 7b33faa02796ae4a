import { expect, test } from "vitest";
import { FunctionReader } from "./function-traits.ts";

const files = [
  `import { isNew as fresh } from "./other.js";
   let last = 0;
   function nextId() { return ++last; }
   const label = (row) => row.name + nextId();
   function counter() { let n = 0; return () => ++n; }
   const tick = counter();
   class Tally { constructor() { this.n = 0; } note() { this.n++; } }
   const tally = new Tally();
   class Price { constructor(cents) { this.cents = cents; } text() { return String(this.cents); } }
   const zero = new Price(0);
   export function tidy(row) { const words = []; row.name.split(" ").forEach((word) => words.push(word)); return words; }`,
  "const known = new Set(); export const isNew = (id) => !known.has(id) && known.add(id);",
];
const reader = new FunctionReader(
  [],
  files.map((code) => ({ code })),
);

test.each([
  ["(row) => ({ ...row, n: ++count })", "count"],
  ["function (row) { if (seen.has(row.id)) return skip; seen.add(row.id); return row; }", "seen"],
  ["async run(row) { totals[row.state] ??= 0; }", "totals"],
  ["(row, { seen }) => { seen.add(row.id); }", "seen"],
  ["(row, ctx) => { const { seen } = ctx; seen.add(row.id); }", "seen"],
  ["(row, ctx) => ctx.state.last++", "ctx.state"],
  ["(row, { state: kept }) => kept.last", "ctx.state"],
  ["(row, ctx) => { const { state } = ctx; return state.last; }", "ctx.state"],
  ["(row, ctx) => { row.state = row.state.trim(); ctx.log(row.state); return row; }", undefined],
  ["({ id }) => { const parts = []; for (let i = 0; i < 3; i++) parts.push(id); return parts; }", undefined],
  ["(row) => label(row)", "last"],
  ["(row) => tick()", "tick"],
  ["(row) => tally.note()", "tally"],
  ["(row) => (fresh(row.id) ? row : skip)", "known"],
  ["(row) => ({ label: row.label, words: tidy(row), price: zero.text(), last: row.name.split().pop() })", undefined],
  ["(row) => (client ??= connect()).send(row)", undefined],
  ["async (row) => { await cache.set(row.id, row); }", undefined],
])("what %s keeps between items", (code, keeps) => {
  const { usesState, changes } = reader.traitsOf(code, 1);
  expect([...(usesState ? ["ctx.state"] : []), ...changes]).toEqual(keeps ? [keeps] : []);
});

test.each([
  ["(ctx) => ctx.run(other)", true],
  ["async run({ run }) { await run(other); }", true],
  ["({ db }) => db.run('vacuum')", false],
  ["function max() { [native code] }", false],
])("whether %s starts tasks", (code, starts) => {
  expect(reader.traitsOf(code, 0).startsTasks).toBe(starts);
});
