import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { tempFolder } from "../../../test/cli.ts";
import { defineTask, read, run, validator, write } from "../../index.ts";

let path = (name) => name;
beforeEach(() => {
  const folder = tempFolder();
  path = (name) => join(folder, name);
  vi.stubEnv("KIRKE_STATE", path("state"));
});

const linesOf = (name) =>
  existsSync(path(name)) ? readFileSync(path(name), "utf8").trim().split("\n").filter(Boolean) : [];
const idsIn = (name = "out.jsonl") => linesOf(name).map((line) => JSON.parse(line).id);
const fail = () => {
  throw new Error("down");
};

const sources = {
  "a CSV file": (rows) => {
    writeFileSync(path("in.csv"), `id,at\n${rows.map(([id, at]) => `${id},${at ?? ""}\n`).join("")}`);
    return [path("in.csv"), {}];
  },
  "a JSON Lines file": (rows) => {
    writeFileSync(path("in.jsonl"), rows.map(([id, at]) => `${JSON.stringify({ id, at })}\n`).join(""));
    return [path("in.jsonl"), {}];
  },
  "a SQLite table": (rows) => {
    using database = new DatabaseSync(path("in.sqlite"));
    database.exec("drop table if exists t; create table t (id integer, at)");
    for (const [id, at] of rows)
      database.prepare("insert into t values (?, ?)").run(id, typeof at === "number" ? BigInt(at) : at);
    return [path("in.sqlite"), { table: "t" }];
  },
};

describe.each(Object.entries(sources))("a cursor on %s", (_, fill) => {
  const sync = (rows, options, to = "out.jsonl") => {
    const [location, own] = fill(rows);
    const fresh = read(location, { ...own, cursor: "at", ...options });
    return run({ saved: write(fresh, path(to)), fresh });
  };
  const T = "2024-05-01 10:00:00.123456";

  test("adds nothing the second time, and each row of a tie once", async () => {
    await sync([[1, T]]);
    await sync([[1, T]]);
    expect(idsIn()).toEqual([1]);
    await sync([
      [1, T],
      [2, T],
      [2, T],
      [3, null],
    ]);
    await sync([
      [1, T],
      [2, T],
      [2, T],
      [3, null],
      [4, "2024-05-01 10:00:00.123457"],
    ]);
    expect(idsIn()).toEqual([1, 2, 2, 3, 4]);
  });

  test("loads a late row once if it is inside lookback", async () => {
    const rows = [
      [1, "2024-05-01 09:58:00"],
      [2, T],
    ];
    await sync(rows, { lookback: "5m" });
    rows.push([3, "2024-05-01 09:57:00"], [4, "2024-05-01 09:00:00"]);
    await sync(rows, { lookback: "5m" });
    await sync([...rows, [5, "2024-05-01 10:01:00"]], { lookback: "5m" });
    await sync([...rows, [5, "2024-05-01 10:01:00"]], { lookback: "2h" });
    expect(idsIn()).toEqual([1, 2, 3, 5]);
  });

  test("compares numbers as numbers", async () => {
    await sync([[1, 9]], { lookback: 2 });
    await sync(
      [
        [1, 9],
        [2, 10],
        [3, 8],
        [4, 2],
      ],
      { lookback: 2 },
    );
    expect(idsIn()).toEqual([1, 2, 3]);
  });

  test("belongs to its targets, so a trial does not use up rows", async () => {
    await sync([[1, T]], {}, "trial.jsonl");
    await sync([[1, T]]);
    expect([idsIn("trial.jsonl"), idsIn()]).toEqual([[1], [1]]);
  });
});

test("a cursor moves only when every effect that it feeds has committed", async () => {
  const [location] = sources["a CSV file"]([[1, 1]]);
  const pipeline = (send) => {
    const rows = read(location, { cursor: "at" });
    const saved = write(rows, path("out.jsonl"), { key: "id" });
    return { rows, saved, sent: defineTask({ each: rows, after: [saved], effect: true, run: send }) };
  };
  const seen = [];
  await expect(run(pipeline(fail))).rejects.toThrow("down");
  await run(pipeline(fail), { only: ["saved"] });
  await run(pipeline(fail), { dryRun: true });
  for (const _ of [1, 2]) await run(pipeline(({ id }) => void seen.push(id)));
  expect([seen, idsIn()]).toEqual([[1], [1]]);
});

test("an incremental read cannot replace its target", async () => {
  const [location] = sources["a CSV file"]([[1, 1]]);
  const mapped = defineTask({ each: read(location, { cursor: "at" }), run: (row) => row });
  await expect(run(write(mapped, path("out.jsonl"), { mode: "replace" }))).rejects.toThrow("only the new rows");
});

test.each(["function", "validator"])("the rows that a %s rejects are tried again next run", async (where) => {
  const sync = (rows, refused) => {
    const each = read(sources["a CSV file"](rows)[0], { cursor: "at" });
    const triggers =
      where === "validator" ? { output: [validator(({ id }) => id !== refused, { onError: "skip" })] } : {};
    const passed = defineTask({
      each,
      onError: "skip",
      triggers,
      run: (row) => (where === "function" && row.id === refused ? fail() : row),
    });
    return run({ saved: write(passed, path("out.jsonl")) });
  };
  const rows = [
    [1, 1],
    [2, 2],
    [3, 3],
  ];
  await sync(rows, 2);
  expect((await sync(rows, 2)).rejects).toHaveLength(1);
  await sync(rows);
  await sync(rows);
  expect(idsIn()).toEqual([1, 3, 2]);
});

test.each([["id"], [["id", "kind"]], [(row) => row.id]])(
  "once: %s sends each key once, within and across runs",
  async (once) => {
    const send = (ids) =>
      run({
        saved: write(
          ids.map((id) => ({ id, kind: "a" })),
          path("out.jsonl"),
          { once },
        ),
      });
    await send([2, 1, 2]);
    await send([1, 2]);
    await send([3.5, 1, 4]);
    expect(idsIn()).toEqual([2, 1, 3.5, 4]);
  },
);

test("once keeps its keys over many runs, and refuses a row without one", async () => {
  const seen = [];
  const send = (each) =>
    run({ sent: defineTask({ each, effect: true, once: "id", run: ({ id }) => void seen.push(id) }) });
  for (let id = 0; id < 40; id++) await send([{ id: 0 }, { id }, { id: Math.max(0, id - 1) }]);
  expect(seen).toEqual(Array.from({ length: 40 }, (_, id) => id));
  await expect(send([{ id: 1 }, { id: null }])).rejects.toMatchObject({ row: 2, column: "id" });
});

test("ctx.state and ctx.lastRun are saved only by a run that delivers", async () => {
  const tick = (send) => {
    const count = defineTask({
      run({ state, lastRun }) {
        state.runs = (state.runs ?? 0) + 1;
        return { runs: state.runs, lastRun };
      },
    });
    return run({ count, sent: defineTask({ needs: { count }, effect: true, run: send }) });
  };
  const before = new Date().toISOString();
  expect((await tick(() => 1)).results.count).toEqual({ runs: 1, lastRun: undefined });
  await expect(tick(fail)).rejects.toThrow("down");
  const { runs, lastRun } = (await tick(() => 1)).results.count;
  expect([runs, lastRun >= before]).toEqual([2, true]);
});

test("`once` does not take a rejected item for sent", async () => {
  const sent = [];
  const send = (down) =>
    run({
      sent: defineTask({
        each: defineTask({ run: () => [{ id: 1 }, { id: 1 }, { id: 2 }, { id: 3 }] }),
        effect: true,
        once: "id",
        onError: "skip",
        run: ({ id }) => void (id === down ? fail() : sent.push(id)),
      }),
    });
  for (const down of [2, 2, 0, 0]) await send(down);
  expect(sent).toEqual([1, 3, 2]);
});
