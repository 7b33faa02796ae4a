import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { builtExecutable, spawnKirke, tempFolder } from "./cli.ts";

/** Set it to try each second kill under every way of going on. Otherwise the three ways take turns. */
const EVERY_WAY = Boolean(process.env.KIRKE_FAILPOINTS_ALL);
const BATCH = 100;
const WAYS = ["a plain run", "--resume", "a serve tick"];

// A database also gets the rows in a new table, which MySQL makes in steps of its own.
const pipeline = `import { read, write } from "kirke";
const { TO, NEW_TABLE } = process.env;
const rows = read("source.csv", { cursor: "id", every: "50ms" });
export const saved = NEW_TABLE
  ? write({ t: rows, [NEW_TABLE]: rows }, TO, { mode: "append" })
  : write(rows, TO, TO.startsWith("http") ? { batch: 60 } : { mode: "append" });`;

const sumsOf = (from, to) => [to - from, ((from + to - 1) * (to - from)) / 2, to - from];

/** One target that is appended to again and again, each time with new rows and other kills. */
async function appender(target) {
  const executable = await builtExecutable();
  const cwd = tempFolder({ "load.ts": pipeline });
  const { location, look, rows } = await target.open(cwd);
  const log = join(cwd, "failpoints.log");
  const newTables = [];
  let [loaded, repeated] = [0, 0];

  /** Gives how Kirke ended, and the failpoints that its first run passed. */
  async function start(way, killAt) {
    writeFileSync(log, "");
    const env = {
      ...target.env,
      TO: location,
      NEW_TABLE: newTables.at(-1),
      KIRKE_FAILPOINT_LOG: log,
      KIRKE_FAILPOINT: killAt,
    };
    const args = { "a plain run": [], "--resume": ["--resume"], "a serve tick": ["--json"] }[way];
    const kirke = spawnKirke([...(way === "a serve tick" ? ["serve"] : []), "load.ts", ...args], {
      cwd,
      env,
      executable,
    });
    // The first run is the resume, and the second is the tick's own.
    if (way === "a serve tick")
      kirke.waitFor(/"run-end"[\s\S]*"run-end"/).then(
        () => kirke.child.kill("SIGTERM"),
        () => {},
      );
    const ended = await kirke.done;
    const passed = readFileSync(log, "utf8").split("\n").slice(0, -1);
    return { ...ended, passed: passed.slice(0, passed.indexOf("run.end.after#1") + 1 || undefined) };
  }

  /** Adds rows, kills a run at each of `kills` in turn, and goes on in one way until the rows are there once. */
  return async function round(way, kills) {
    const story = `${target.name}, killed at ${kills.join(" and ") || "no point"}, then ${way}`;
    const ids = Array.from({ length: BATCH }, (_, at) => loaded + at);
    writeFileSync(join(cwd, "source.csv"), `id,version\n${ids.map((id) => `${id},1\n`).join("")}`);
    if (target.table) newTables.push(`new_${loaded}`);
    loaded += BATCH;
    for (const [at, point] of kills.entries()) {
      const { signal, stderr } = await start(at === 0 ? "a plain run" : way, point);
      expect(signal, `${story}: ${stderr}`).toBe("SIGKILL");
    }
    const { passed, ...first } = await start(way);
    let last = first;
    if (way === "a plain run") {
      last = await start(way);
      expect(last.code, `${story}: ${first.stderr} ${last.stderr}`).toBe(first.code);
      if (last.code === 2) {
        expect(last.stderr, story).toContain("Run with --resume");
        last = await start("--resume");
      }
    }
    expect([last.code, last.stderr.includes('"failed"')], `${story}: ${last.stderr}`).toEqual([0, false]);

    const [sums, there] = await look();
    expect(sums.map(Number), story).toEqual(sumsOf(0, loaded));
    if (target.table) {
      expect((await look(newTables.at(-1)))[0].map(Number), story).toEqual(sumsOf(loaded - BATCH, loaded));
      expect(there.toSorted(), story).toEqual([...target.only, ...newTables].sort());
    } else if (kills.length === 0) expect(there, story).toEqual(target.only);
    if (rows) {
      // Only a request whose acknowledgement was not yet on disk may arrive again.
      const again = (await rows()).length - loaded - repeated;
      expect(again, story).toBeLessThanOrEqual(BATCH * kills.filter((point) => target.inFlight.test(point)).length);
      repeated += again;
    }
    return passed;
  };
}

/** The tests of one target. `step` is its failpoint that makes the rows permanent. */
export function testFailpoints(name, step, targetOf) {
  const timeout = 30 * 60_000;

  test(`${name} gets each row once after a kill at any step of a commit`, { timeout }, async () => {
    const round = await appender(await targetOf());
    await round("a plain run", []);
    const points = await round("a plain run", []);
    expect(points).toEqual(expect.arrayContaining([`${step}.before#1`, `${step}.after#1`, "state.advance.after#1"]));
    for (const point of points) for (const way of WAYS) await round(way, [point]);
    await round("a plain run", []);
  });

  test(`${name} gets each row once after a second kill at any step of the recovery`, { timeout }, async () => {
    const round = await appender(await targetOf());
    await round("a plain run", []);
    let turn = 0;
    for (const first of [`${step}.before#1`, `${step}.after#1`]) {
      const passedBy = {};
      for (const way of WAYS) passedBy[way] = await round(way, [first]);
      expect(passedBy["--resume"]).toContain("commit.ask.after#1");
      for (const point of new Set(Object.values(passedBy).flat())) {
        const ways = WAYS.filter((way) => passedBy[way].includes(point));
        for (const way of EVERY_WAY ? ways : [ways[turn++ % ways.length]]) await round(way, [first, point]);
      }
    }
    await round("a plain run", []);
  });
}
