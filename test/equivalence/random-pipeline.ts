import * as fc from "fast-check";
import { columns, csvOf, jsonLinesOf, tableOf } from "./columns.ts";

export const engines = ["sqlite", "duckdb", "postgres", "mysql"];

/**
 * Each step is TypeScript for a task over the task `rows`. All keep `id` unique. `column` is one other that the rows
 * have, and a step with `only` leaves just those two.
 */
const steps = {
  identity: (rows) => `defineTask({ each: ${rows}, run: (row) => row })`,
  spread: (rows) => `defineTask({ each: ${rows}, run: (row) => ({ ...row, twice: row.id * 2 }) })`,
  rest: (rows) => `defineTask({ each: ${rows}, run: ({ id, ...rest }) => ({ ...rest, id: id + 1 }) })`,
  pick: (rows, column) => `defineTask({ each: ${rows}, run: (row) => ({ id: row.id, ${column}: row[${column}] }) })`,
  copyColumn: (rows, column) => `defineTask({ each: ${rows}, run: (row) => ({ ...row, copied: row[${column}] }) })`,
  clear: (rows, column) =>
    `defineTask({ each: ${rows}, run: (row) => ({ ...row, ${column}: row.id % 2 ? null : row[${column}] }) })`,
  mutate: (rows) => `defineTask({ each: ${rows}, run(row) { row.label = "no " + row.id; return row; } })`,
  keys: (rows) => `defineTask({ each: ${rows}, run: (row) => ({ ...row, keys: Object.keys(row).join() }) })`,
  typeOf: (rows, column) =>
    `defineTask({ each: ${rows}, run: (row) => ({ ...row, seen: typeof row[${column}] + String(row[${column}]) }) })`,
  widen: (rows) => `defineTask({ each: ${rows}, run: (row) => ({ ...row, part: row.id > 4 ? row.id / 8 : row.id }) })`,
  someKeys: (rows) => `defineTask({ each: ${rows}, run: (row) => (row.id % 3 ? row : { ...row, rare: true }) })`,
  lateKey: (rows) => `defineTask({ each: ${rows}, run: async (row) => (row.id > 2060 ? { ...row, late: 1 } : row) })`,
  seesLateKey: (rows) =>
    `defineTask({ each: ${steps.lateKey(rows)}, run: (row) => ({ ...row, saw: String(row.late) }) })`,
  otherCase: (rows) =>
    `defineTask({ each: defineTask({ each: ${rows}, run: async (row) => ({ ...row, ID: -row.id }) }), run: ({ ID, ...row }) => ({ ...row, negative: ID }) })`,
  filter: (rows) => `defineTask({ each: ${rows}, run: (row) => (row.id % 4 === 3 ? skip : { ...row }) })`,
  fanOut: (rows) =>
    `defineTask({ each: ${rows}, *run(row) { yield { ...row, id: row.id * 2 }; yield { ...row, id: row.id * 2 + 1 }; } })`,
  batch: (rows) => `defineTask({ each: ${rows}, batch: 7, run: (batch) => batch.map((row) => ({ ...row, n: 1 })) })`,
  concurrent: (rows) =>
    `defineTask({ each: ${rows}, concurrency: 5, async run(row) { if (row.id % 50 === 1) await sleep(1); return row; } })`,
  reject: (rows) =>
    `defineTask({ each: ${rows}, onError: "skip", run(row) { if (row.id === 5) throw new Error("no"); return row; } })`,
  wrapped: (rows) => `defineTask({ each: ${rows}, run: disguised((row) => ({ ...row, wrapped: true })) })`,
  stateful: (rows) => `numbered(${rows})`,
  pipe: (rows) => `${rows}.pipe((all) => all.all())`,
  generator: (rows) =>
    `defineTask({ needs: { rows: ${rows} }, async *run({ rows }) { for await (const row of rows) yield row; } })`,
  validate: (rows) =>
    `defineTask({ each: ${rows}, run: (row) => row, triggers: { output: [validator({ column: "id", predicate: "not-equals", value: 6, onError: "skip" })] } })`,
  convert: (rows) => `converter(${rows}, { from: "plain", to: "simple" })`,
  select: (rows) => `sql\`from \${${rows}}\``,
  where: (rows) => `sql\`select *, id % 3 as third from \${${rows}} where id % 5 <> 2 order by id desc\``,
  limit: (rows) => `sql\`from \${${rows}} limit 3\``,
  project: (rows, column) => `sql\`select id, ${column} from \${${rows}}\``,
};
const leavesTwoColumns = ["pick", "project"];
/** With no rows, a function gives no columns and a file gives no types, so only these steps can follow. */
const keepsNoRowsColumns = ["select", "convert"];

const flow = fc.record({
  source: fc.constantFrom("csv", "csv", "csv", "jsonl", "jsonl", "json", "parquet", ...engines),
  target: fc.constantFrom("csv", "csv", "jsonl", "jsonl", "json", "yaml", "parquet", ...engines, ...engines),
  /** What a table target is at the start. A `text` one has a text column for each of the source's. */
  before: fc.constantFrom("missing", "missing", "text"),
  mode: fc.constantFrom(undefined, "replace", "append", "merge"),
  names: fc.shuffledSubarray(
    Object.keys(columns).filter((name) => name !== "id"),
    { minLength: 2, maxLength: 8 },
  ),
  idAt: fc.nat(2),
  rows: fc.constantFrom(0, 1, 9, 9, 40, 40, 40, 2100, 4500),
  steps: fc.array(fc.constantFrom(...Object.keys(steps)), { maxLength: 3 }),
});

const PREAMBLE = `import { setTimeout as sleep } from "node:timers/promises";
import { converter, copy, defineTask, read, skip, sql, validator, write } from "kirke";
import { disguised, numbered } from "./helpers.ts";

const [from, to] = [JSON.parse(process.env.SOURCES), JSON.parse(process.env.TARGETS)];
`;

// This module keeps the real "kirke": no route may add a failure to a counter, or call it parallel.
const HELPERS = `import { defineTask } from "kirke";

/** As lodash's wrappers do, it prints as a function that it is not. */
export const disguised = (run) => Object.assign((row) => run(row), { toString: () => "(row) => ({ id: row.id })" });

const next = (counter) => ++counter.count;
export function numbered(rows) {
  const counter = { count: 0 };
  return defineTask({ each: rows, run: (row) => ({ ...row, number: next(counter) }) });
}
`;

const related = [
  "create table parents (id integer not null primary key, code varchar(20) not null unique)",
  "create table children (id integer not null primary key, parent integer not null, foreign key (parent) references parents (id))",
  "insert into parents values (1, 'a'), (2, 'b')",
  "insert into children values (10, 1), (11, 2), (12, 2)",
];

const placeOf = (side, kind, table) =>
  engines.includes(kind)
    ? { location: `${side}.${kind}`, options: { table } }
    : { location: `"${side === "from" ? "in" : "out"}/${table}.${kind}"`, options: {} };

/**
 * A module of `count` flows from a source through some steps to a target, and of two loads of related tables. It comes
 * with the files that it reads, and the statements that prepare its sources and its targets in each engine.
 */
export async function randomPipeline(seed, count) {
  const byEngine = () => Object.fromEntries(engines.map((engine) => [engine, []]));
  const [files, sources, targets] = [{ "helpers.ts": HELPERS }, byEngine(), byEngine()];
  const [tasks, writes, code] = [[], [], {}];

  for (const [at, picked] of (await fc.sample(fc.noBias(flow), { seed, numRuns: count })).entries()) {
    const table = `t${at}`;
    const rows = picked.source.startsWith("json") ? picked.rows || 1 : picked.rows;
    const others = picked.names.filter((name) => picked.source === "csv" || !columns[name].csvOnly);
    if (others.length === 0) others.push("note");
    const names = others.toSpliced(picked.idAt, 0, "id");

    if (picked.source === "csv") files[`in/${table}.csv`] = csvOf(names, rows);
    else if (picked.source === "jsonl") files[`in/${table}.jsonl`] = `${jsonLinesOf(names, rows).join("\n")}\n`;
    else if (picked.source === "json") files[`in/${table}.json`] = `[${jsonLinesOf(names, rows).join(",\n")}]`;
    else if (picked.source !== "parquet") sources[picked.source].push(...tableOf(picked.source, table, names, rows));
    else sources.duckdb.push(...tableOf("duckdb", table, names, rows), `copy ${table} to 'in/${table}.parquet'`);

    const source = placeOf("from", picked.source, table);
    const lines = [`const ${table}_0 = read(${source.location}, ${JSON.stringify(source.options)});`];
    const chosen = picked.steps.filter((step) => rows > 0 || keepsNoRowsColumns.includes(step));
    for (const [index, step] of chosen.entries())
      lines.push(`const ${table}_${index + 1} = ${steps[step](`${table}_${index}`, `"${others[0]}"`)};`);

    const { location, options } = placeOf("to", picked.target, table);
    Object.assign(options, { mode: picked.mode }, picked.mode === "merge" && { key: "id" });
    if (picked.before === "text" && options.table) {
      const kept = chosen.some((step) => leavesTwoColumns.includes(step)) ? others.slice(0, 1) : others;
      const quote = picked.target === "mysql" ? "`" : '"';
      const list = kept.map((name) => `${quote}${name}${quote} text`);
      targets[picked.target].push(`create table ${table} (id integer primary key, ${list.join(", ")})`);
      options.addColumns = true;
    }
    const effect = `export const ${table} = write(${table}_${chosen.length}, ${location}, ${JSON.stringify(options)});`;
    tasks.push(...lines);
    writes.push(effect);
    code[table] = [`// ${rows} rows of ${names.join(", ")}`, ...lines, effect].join("\n");
  }

  const [[from, first, second]] = await fc.sample(fc.shuffledSubarray(engines, { minLength: 3 }), { seed, numRuns: 1 });
  sources[from].push(...related);
  tasks.push(...["parents", "children"].map((name) => `const ${name} = read(from.${from}, { table: "${name}" });`));
  writes.push(
    `export const together = write({ children, parents }, to.${first});`,
    `export const copied = copy(from.${from}, to.${second}, { include: ["parents", "children"] });`,
  );
  code.parents = code.children = writes.slice(-2).join("\n");
  files["pipeline.ts"] = [PREAMBLE, ...tasks, ...writes].join("\n");
  return { files, sources, targets, code };
}
