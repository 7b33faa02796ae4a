import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { kirke, tempFolder, writeFiles } from "../../test/cli.ts";
import { eventually, startLasting } from "../../test/lasting.ts";
import { defineTask } from "../graph/define.ts";
import { lastTick, saveTick } from "../state/ticks.ts";
import { Schedules } from "./schedules.ts";
import { prepareToServe } from "./served-pipeline.ts";

const pipeline = (body) => `import { appendFileSync, existsSync } from "node:fs";
  import { setTimeout as sleep } from "node:timers/promises";
  import { defineTask, param, read, write } from "kirke";
  const note = (line) => appendFileSync("notes", line + "\\n");
  ${body}`;

const gated = pipeline(`export const slow = defineTask({ every: "3650d", async run({ signal }) {
  note("start");
  while (!existsSync("go")) await sleep(10, null, { signal });
  note("end");
} });`);

test("a tick runs its task and what depends on it, for several pipelines with params of their own", async () => {
  const cwd = tempFolder({
    "a.ts": pipeline(`export const word = param();
      const ticking = defineTask({ every: "20ms", needs: { word }, run: ({ word }) => word });
      export const noted = ticking.pipe(note);
      export const unscheduled = defineTask({ run: () => note("never") });`),
    "b.yaml": `- tasks: [{id: b, every: "* * * * * *", operation: {logic: {type: sql, value: select 1 as n}}, output: b.csv}]`,
  });
  const { lines, stop } = startLasting(["serve", "a.ts", "b.yaml", "--word", "moly"], cwd);
  await eventually(() => lines("b.csv")).toEqual(["n", "1"]);
  await eventually(() => lines("notes").length).toBeGreaterThan(2);
  expect(await stop()).toMatchObject({ code: 0 });
  expect(new Set(lines("notes"))).toEqual(new Set(["moly"]));
});

test("a pipeline never overlaps itself", async () => {
  const task = `defineTask({ every: "1ms", run: async () => { note("start"); await sleep(20); note("end"); } })`;
  const { lines, stop } = startLasting(
    ["serve", "p.ts"],
    tempFolder({ "p.ts": pipeline(`export const slow = ${task};`) }),
  );
  await eventually(() => lines("notes").length).toBeGreaterThan(8);
  await stop();
  expect(lines("notes").join(" ")).toMatch(/^(start end ?)+$/);
});

test("after a failure, the next tick first finishes the failed run and repeats none of its commits", async () => {
  const cwd = tempFolder({
    "p.ts": pipeline(`let count = 0;
      const made = defineTask({ every: "20ms", run: () => [{ n: ++count }] });
      export const saved = write(made, "o.csv", { mode: "append" });
      export const told = defineTask({ needs: { made }, after: [saved], run({ made }) {
        if (!existsSync("mended")) throw new Error("not yet");
        note(made[0].n);
      } });`),
  });
  const { lines, runs, stop } = startLasting(["serve", "p.ts"], cwd);
  await eventually(() => runs().length).toBeGreaterThan(3);
  writeFiles(cwd, { mended: "" });
  await eventually(() => lines("notes").slice(0, 3)).toEqual(["1", "2", "3"]);
  await stop();
  expect(lines("o.csv").slice(1)).toEqual(lines("notes"));
});

test("a schedule that keeps failing does not starve another", async () => {
  const cwd = tempFolder({
    "p.ts": pipeline(`export const bad = defineTask({ every: "3650d", run() { throw new Error("no"); } });
      export const good = defineTask({ every: "20ms", run: () => note("good") });`),
  });
  const { lines } = startLasting(["serve", "p.ts"], cwd);
  await eventually(() => lines("notes").length).toBeGreaterThan(3);
});

test("SIGTERM lets a run finish", async () => {
  const cwd = tempFolder({ "p.ts": gated });
  const { lines, stop } = startLasting(["serve", "p.ts"], cwd);
  await eventually(() => lines("notes")).toEqual(["start"]);
  const stopped = stop();
  writeFiles(cwd, { go: "" });
  expect(await stopped).toMatchObject({ code: 0 });
  expect(lines("notes")).toEqual(["start", "end"]);
});

test("Ctrl-C cancels a run, and the next process finishes it without ticking again", async () => {
  const cwd = tempFolder({ "p.ts": gated });
  const first = startLasting(["serve", "p.ts"], cwd);
  await eventually(() => first.lines("notes")).toEqual(["start"]);
  expect(await first.stop("SIGINT")).toMatchObject({ code: 130 });
  writeFiles(cwd, { go: "" });
  const second = startLasting(["serve", "p.ts"], cwd);
  await second.waitFor(/run-end.*schedule/s);
  await second.stop();
  expect(second.lines("notes")).toEqual(["start", "start", "end"]);
});

test("a watched read runs at the start and on each change, however busy the schedules are", async () => {
  const cwd = tempFolder({
    "a.csv": "n\n1\n",
    "p.ts": pipeline(`export const out = write(read("a.csv", { watch: true }), "o.csv");
      export const busy = defineTask({ every: "1ms", run: () => sleep(50) });`),
  });
  const { text } = startLasting(["serve", "p.ts"], cwd);
  await eventually(() => text("o.csv")).toBe("n\n1\n");
  writeFiles(cwd, { "a.csv": "n\n22\n" });
  await eventually(() => text("o.csv")).toBe("n\n22\n");
});

test.each([
  ["export const a = defineTask({ run() {} });", "nothing to serve in p.ts"],
  ['export const a = defineTask({ every: "61 * * * *", run() {} });', 'cannot schedule "61 * * * *"'],
  ['export const to = param(); export const a = defineTask({ every: "1m", run() {} });', "the param to is missing"],
])("refuses at once: %s", async (body, message) => {
  const result = await kirke(["serve", "p.ts"], { cwd: tempFolder({ "p.ts": pipeline(body) }) });
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

const HOUR = 3_600_000;
const noon = Date.parse("2026-05-01T12:00:00Z");

function hourly(settings = {}) {
  const folder = tempFolder();
  vi.stubEnv("KIRKE_STATE", join(folder, "state"));
  onTestFinished(() => vi.unstubAllEnvs());
  const job = defineTask({ every: { cron: "0 * * * *", timezone: "UTC" }, run() {} });
  return prepareToServe({ file: join(folder, "p.ts"), exports: { job } }, settings);
}

test("a cron line waits for its time, and the ticks that were missed run once", async () => {
  const served = hourly();
  expect(await new Schedules(served, noon + 1).take(noon + 2)).toEqual([]);
  const later = new Schedules(served, noon + 5.5 * HOUR);
  const ticks = await later.take(noon + 5.5 * HOUR);
  expect(ticks).toEqual([{ task: "job", dueAt: noon + 5 * HOUR }]);
  expect(later.next).toBe(noon + 6 * HOUR);
  later.save(ticks);
  expect(lastTick(served.file, "job")).toBe(noon + 5 * HOUR);
});

test("processes that wake at different moments claim the same tick, and one gets it", async () => {
  const claimed = new Set();
  const claimTick = async (key, dueAt) => claimed.size < claimed.add(`${key} ${dueAt}`).size;
  const served = hourly({ executor: { claimTick } });
  saveTick(served.file, "job", noon - HOUR);
  const [first, second] = [new Schedules(served, noon - 5), new Schedules(served, noon - 900)];
  expect([await first.take(noon + 3), await second.take(noon + 1700)]).toEqual([[{ task: "job", dueAt: noon }], []]);
});
