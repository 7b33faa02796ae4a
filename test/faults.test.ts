import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { builtExecutable, kirke, tempFolder } from "./cli.ts";
import { localTargets, s3Target, serverTarget } from "./fault-targets.ts";
import { needsMysql, startMysql } from "./servers/mysql.ts";
import { needsPostgres, startPostgres } from "./servers/postgres.ts";
import { startS3 } from "./servers/s3.ts";
import { describeWith, findProgram } from "./servers/server.ts";

const ROUNDS = Number(process.env.KIRKE_FAULT_ROUNDS ?? 14);
const SEED = Number(process.env.KIRKE_FAULT_SEED ?? 1);
const [OLD, NEW] = [1000, 60_000];

const pipeline = `import { param, sql, write } from "kirke";
export const to = param();
export const table = param({ type: "text?" });
export const key = param({ type: "text?" });
export const mode = param({ default: "replace" });
export const edition = param({ default: 2 });
const rows = sql\`select i as id, \${edition} as version, md5(i::text) as note
  from range(\${edition} * 500 - 500, case when \${edition} = 1 then ${OLD} else ${500 + NEW} end) t(i)\`;
export const saved = write(rows, to, { table: table.pipe((name) => name ?? undefined), mode, key: key.pipe((name) => name ?? undefined) });`;

function sums(...ranges) {
  const total = (pick) => ranges.reduce((sum, range) => sum + pick(...range), 0);
  return [
    total((from, to) => to - from),
    total((from, to) => ((from + to - 1) * (to - from)) / 2),
    total((from, to, version) => (to - from) * version),
  ];
}
const fresh = [500, 500 + NEW, 2];
const before = sums([0, OLD, 1]);
const after = { replace: sums(fresh), append: sums([0, OLD, 1], fresh), merge: sums([0, 500, 1], fresh) };

/** Forwards a loopback port, so that a test can cut the connections that go through it. */
async function relay(port) {
  const sockets = new Set();
  const server = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from
        .on("error", () => {})
        .on("close", () => to.destroy())
        .pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  return { port: server.address().port, cut, close: () => server.close() && cut() };
}

const faults = {
  "kill -9": ({ child }) => child.kill("SIGKILL"),
  SIGINT: ({ child }) => child.kill("SIGINT"),
  "a closed pipe": ({ child }) => child.stderr.destroy(),
  // A limit on the size of files makes writes fail as a full disk does, without the right to mount one.
  "a full disk": () => {},
  "a dropped connection": ({ line }) => line.cut(),
  "a server restart": ({ server }) => server.restart(),
};

const isAlive = (group) => {
  try {
    return process.kill(-group, 0);
  } catch {
    return false;
  }
};

const choices = await fc.sample(fc.noBias(fc.tuple(fc.nat(), fc.nat(), fc.integer({ min: 0, max: 1000 }))), {
  seed: SEED,
  numRuns: ROUNDS,
});

describeWith({ ...needsPostgres, ...needsMysql, seaweedfs: findProgram("weed") }, "a load that is disturbed", () => {
  const context = { targets: [], servers: [], executable: "", tally: {} };
  beforeAll(async () => {
    context.executable = await builtExecutable();
    context.servers = await Promise.all([startPostgres({ durable: true }), startMysql({ durable: true }), startS3()]);
    const [postgres, mysql, s3] = context.servers;
    context.targets = [
      ...localTargets(),
      serverTarget("Postgres", postgres),
      serverTarget("MySQL", mysql),
      s3Target(s3),
    ];
  }, 180_000);
  afterAll(async () => {
    if (process.env.KIRKE_FAULT_ROUNDS) console.log(context.tally);
    await Promise.all(context.servers.map((server) => server.stop()));
  });

  test.each(choices.map((choice, round) => [round, ...choice]))(
    "leaves its target wholly old or new, and the next run completes it: round %i",
    async (round, modeAt, faultAt, permille) => {
      const { executable, targets, tally } = context;
      const target = targets[round % targets.length];
      const { server, env, table, modes = Object.keys(after) } = target;
      const mode = modes[modeAt % modes.length];
      const fault = Object.keys(faults)[faultAt % (server ? 6 : 4)];
      const cwd = tempFolder({ "load.ts": pipeline });
      const { location, look } = await target.open(cwd);
      const line = server && (await relay(server.port));
      const load = [
        "load.ts",
        "--to",
        line ? location.replace(`:${server.port}/`, `:${line.port}/`) : location,
        ...(table ? ["--table", table] : []),
        ...(mode === "append" ? [] : ["--key", "id"]),
      ];
      const run = async (...args) => {
        const result = await kirke(args, { cwd, env, executable });
        expect(result.code, `${target.name}, ${mode}, ${fault}: ${result.stderr}`).toBe(0);
        return result;
      };
      const sumsNow = async () => (await look())[0].map(Number);

      // An undisturbed run shows how long the load takes, and so where its points lie.
      await run(...load, "--edition", "1");
      if (!target[mode]) {
        const began = performance.now();
        await run(...load, "--mode", mode);
        target[mode] = performance.now() - began;
        await run(...load, "--edition", "1");
      }

      const limit = fault === "a full disk" ? `ulimit -f ${100 + permille * 4};` : "";
      const child = spawn("sh", ["-c", `${limit} exec "$@"`, "sh", executable, ...load, "--mode", mode], {
        cwd,
        env: { ...process.env, ...env },
        detached: true,
      });
      const errors = [];
      child.stderr.on("data", (text) => errors.push(text));
      const exited = once(child, "exit");
      // Half of the points lie in the last quarter, around the commit.
      await sleep(target[mode] * (permille < 500 ? permille * 0.0015 : 0.75 + (permille - 500) * 0.00055));
      await faults[fault]({ child, line, server });
      const [code] = await exited;
      const story = `${target.name}, ${mode}, ${fault}: ${errors.join("")}`;
      expect(story).not.toMatch(/bug in Kirke|\n\s+at .*:\d+:\d+\)/);

      const left = await sumsNow();
      expect(code === 0 ? [after[mode]] : [before, after[mode]], story).toContainEqual(left);
      const history = (await run("runs", "--json")).stdout
        .trim()
        .split("\n")
        .map((text) => JSON.parse(text));
      if (code !== 0 && !(history[0].status === "done" && String(left) === String(after[mode])))
        await run(...load, "--mode", mode, "--resume");
      expect(await sumsNow(), story).toEqual(after[mode]);

      await run(...load, "--edition", "1");
      const scratch = join(cwd, ".kirke/tmp");
      expect([(await look())[1], existsSync(scratch) ? readdirSync(scratch) : [], isAlive(child.pid)], story).toEqual([
        target.only,
        [],
        false,
      ]);
      const outcome = `${fault}: ${code === 0 ? "finished" : String(left) === String(before) ? "old" : "new"}`;
      tally[outcome] = (tally[outcome] ?? 0) + 1;
      line?.close();
      rmSync(cwd, { recursive: true });
    },
    120_000,
  );
});
