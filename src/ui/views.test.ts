import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { kirke, root, tempFolder } from "../../test/cli.ts";
import { gridOf } from "./grid.ts";
import { plainView } from "./plain-view.ts";
import { Board } from "./tui/board.ts";
import { Controls } from "./tui/controls.ts";
import { frameLines } from "./tui/frame.ts";
import { listItemsOf } from "./tui/items.ts";

const paint = (_tone, text) => text;
const outline = (name, needs = []) => ({ name, kind: "run", effect: false, needs });
const start = (tasks, more) => ({ type: "run-start", pipeline: "p.ts", dryRun: false, tasks, at: 0, ...more });
const end = (task, more) => ({ type: "task-end", task, status: "done", ms: 5, at: 5, ...more });
const runEnd = (more) => ({ type: "run-end", status: "done", ms: 1200, resumable: false, at: 1200, ...more });

async function summaryOf(events, command = undefined) {
  const lines = [];
  const view = plainView({ command, cancel() {} }, { paint, keep: (more) => lines.push(...more), progress() {} });
  events.forEach(view.follow());
  await view.close();
  return lines;
}

function frameOf(board, controls, canvas) {
  const items = listItemsOf(board);
  return frameLines({ ...canvas, settings: {}, board, controls, items, item: items[controls.index(items)] });
}

function screenOf(events, { schedules = [], now = 4000 } = {}) {
  const board = new Board();
  board.apply({ type: "schedules", schedules });
  for (const event of events) board.apply({ type: "event", run: 1, event });
  const canvas = { columns: 80, rows: 24, now, beat: 0, paint };
  return frameOf(board, new Controls(board), canvas).join("\n");
}

test("a dry run's summary has the statements and the rows that would change", async () => {
  const preview = {
    statements: ["alter table users\n  add age int"],
    samples: { inserted: [{ id: 9007199254740993n }], deleted: [{ id: 1, name: "\x9b2J" }] },
  };
  const written = [{ target: "shop.db users", rows: 1500, inserted: 1500, updated: 0, deleted: 1, preview }];
  const tasks = [outline("saved"), { ...outline("mail"), effect: true }];
  const events = [start(tasks, { dryRun: true }), end("saved", { written }), end("mail", { status: "skipped" })];
  expect(await summaryOf([...events, runEnd()])).toEqual([
    "  Would write 1,500 rows to shop.db users (1,500 inserted, 1 deleted)",
    "    alter table users",
    "      add age int",
    '    + {"id":9007199254740993}',
    '    - {"id":1,"name":"\\x9b2J"}',
    "  Left out of the dry run: mail",
    "✓ Dry run done in 1.2s: nothing was written",
  ]);
});

test("an error that several events carry is told once, and the command to go on is quoted", async () => {
  const error = { code: "task", message: "boom", task: "a" };
  const failures = ["a", "b"].map((task) => end(task, { status: "failed", error }));
  const events = [
    start([outline("a"), outline("b")]),
    ...failures,
    runEnd({ status: "failed", error, resumable: true }),
  ];
  expect(await summaryOf(events, ["kirke", "p.ts", "--to", "it's $here", "--fresh"])).toEqual([
    "✗ a: boom",
    "✗ Failed after 1.2s: 0 of 2 tasks finished",
    `  Go on with: kirke p.ts --to 'it'\\''s $here' --resume`,
  ]);
});

test("the summary of 500 tables is short and still counts every row", async () => {
  const written = Array.from({ length: 500 }, (_, index) => ({ target: `t${index}`, rows: 10 }));
  const lines = await summaryOf([start([outline("copy")]), end("copy", { written }), runEnd()]);
  expect(lines).toHaveLength(32);
  expect(lines.at(-2)).toBe("  Wrote 4,700 rows to 470 more targets");
});

test("the screen shows a copy's tables, time left, and which worker has a task", () => {
  const progress = (part, rows, more) => ({ type: "task-progress", task: "copy", part, rows, at: 0, ...more });
  const screen = screenOf([
    start([outline("copy"), outline("clean")]),
    { type: "task-start", task: "copy", at: 0 },
    { type: "task-start", task: "clean", worker: "box-2", at: 0 },
    progress("actor", 200, { done: true }),
    progress("film", 200, { totalRows: 600 }),
  ]);
  expect(screen).toMatch(/copy +400 +100\/s +4.0s +█+░+ 50% 4s left/);
  expect(screen).toMatch(/✓ {3}actor +200.*\n.*film +200 .* 33% 8s left/);
  expect(screen).toMatch(/clean +4.0s +@box-2/);
});

test("a list that does not fit shows the tasks that are running, wherever they are", () => {
  const names = Array.from({ length: 200 }, (_, index) => `customers_of_a_region_with_a_long_name.${index}`);
  const running = [names[0], names[150]].map((task) => ({ type: "task-start", task, at: 0 }));
  const ended = names.slice(1, 150).map((task, at) => end(task, { at }));
  const screen = screenOf([start(names.map((name) => outline(name))), ...running, ...ended]);
  expect(screen).toMatch(/⠋ cust.*….*\.0 .*✓ .*\.149 .*⠋ .*\.150 .*· .*\.151 /s);
});

test("of more schedules than fit, the soonest are shown", () => {
  const schedules = Array.from({ length: 40 }, (_, index) => ({
    pipeline: "p.ts",
    task: `job${index}`,
    when: "every 1m",
    next: 100_000 - index * 1000,
  }));
  expect(screenOf([], { schedules, now: 0 })).toMatch(
    /SCHEDULE \(13 of 40\).*\n +p.ts job39 +every 1m +never .* in 1m01s/,
  );
});

test("any keys at any size give a frame of the terminal's height, with no control character", async () => {
  const name = "語\x1b[2J\n";
  const error = { code: "task", message: `bad ${name}` };
  const board = new Board();
  const events = [
    start([outline(name), outline("b", [name])], { pipeline: name }),
    { type: "task-start", task: "b", worker: name, at: 0 },
    { type: "task-progress", task: "b", part: name, rows: 1, totalRows: 2, at: 1 },
    { type: "log", task: name, message: `${name}\t`.repeat(40), at: 1 },
    { type: "reject", task: name, reason: name, item: name, at: 1 },
    end(name, { status: "failed", error, rejects: 1, columns: [{ name, type: name }] }),
  ];
  for (const event of events) board.apply({ type: "event", run: 1, event });
  board.apply({ type: "sample", run: 1, task: name, sample: gridOf([{ [name]: name, n: 1 }, {}], 200) });
  board.apply({ type: "schedules", schedules: [{ pipeline: name, task: name, when: name, next: 9 }] });
  const keys = fc.array(fc.constantFrom(..."jjjkhlgGnud<>12345?\r"), { maxLength: 25, size: "max" });
  await fc.assert(
    fc.property(keys, fc.integer({ min: 1, max: 130 }), fc.integer({ min: 1, max: 40 }), (pressed, columns, rows) => {
      const controls = new Controls(board);
      for (const sequence of pressed) {
        controls.press({ sequence });
        const lines = frameOf(board, controls, { columns, rows, now: 5000, beat: 0, paint });
        expect(lines).toHaveLength(rows);
        expect(lines.join("")).not.toMatch(/\p{Cc}/u);
      }
    }),
    { seed: 7, numRuns: 150 },
  );
});

const noisy = {
  "p.ts": `import { defineTask } from "kirke";
    import { $ } from "zx";
    let attempts = 0;
    export const noisy = defineTask({ retries: 1, async run({ progress }) {
      if (attempts++ === 0) throw new Error("not yet");
      console.log("said \\x1b[2J");
      await $\`echo from-zx >&2\`;
      progress(1, 2);
      return [{ n: 1 }, { n: 2 }];
    } });
    export const even = defineTask({ each: noisy, onError: "skip", run({ n }) {
      if (n % 2) throw new Error("odd");
      return { n };
    } });`,
};

test("without a terminal there are plain lines, and standard output has only data", async () => {
  const { stdout, stderr } = await kirke(["p.ts", "--print", "noisy"], { cwd: tempFolder(noisy) });
  expect(JSON.parse(stdout)).toEqual([{ n: 1 }, { n: 2 }]);
  expect(stderr).toMatch(
    /^noisy │ Attempt 1 failed, .*not yet\nnoisy │ said \\x1b\[2J\nnoisy │ from-zx\n✓ noisy: .*\n✓ Done in .*\n$/,
  );
});

test("with --json every line is an event, whose type and fields are documented", async () => {
  const { code, stderr } = await kirke(["p.ts", "--json"], { cwd: tempFolder(noisy) });
  const events = stderr.trimEnd().split("\n").map(JSON.parse);
  expect(code).toBe(0);
  expect(events).toContainEqual(expect.objectContaining({ type: "log", task: "noisy", message: "from-zx", run: 1 }));
  expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(["task-retry", "reject", "run-end"]));
  const docs = readFileSync(join(root, "docs/events.md"), "utf8").split("\n");
  for (const { type, at: _at, run: _run, ...fields } of events) {
    const row = docs.find((line) => line.startsWith(`| \`${type}\``));
    for (const field of Object.keys(fields)) expect(row).toContain(`\`${field}\``);
  }
});
