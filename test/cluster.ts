import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { spawnKirke, tempFolder } from "./cli.ts";

export const until = (check) => vi.waitUntil(check, { timeout: 50_000, interval: 20 });

/** The lines of a file, if it is there. */
export const linesOf = (path) => (existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : []);

export const filesUnder = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

/** A finished process, with what `--json` and `--print` gave. */
export function parsed(ended) {
  const json = (text) => text.split("\n").flatMap((line) => (/^[{["\d]/.test(line) ? [JSON.parse(line)] : []));
  const events = json(ended.stderr);
  return {
    ...ended,
    events,
    rows: json(ended.stdout),
    error: events.findLast(({ type }) => type === "run-end" || type === "problem")?.error,
    notices: events.filter(({ type }) => type === "notice").map(({ message }) => message),
    workersOf: (name) => events.filter(({ task, worker }) => task === name && worker).map(({ worker }) => worker),
  };
}

/** Starts the processes of one cluster, each in a folder of its own that `makeFolder` gives. */
export function clusterOf({ queue, store = tempFolder(), env: shared = {}, makeFolder }) {
  const flags = ["--queue", queue, "--store", store];
  const workers = [];
  const start = (args, { cwd = makeFolder(), env, ...options } = {}) => ({
    cwd,
    ...spawnKirke([...args, ...flags], { cwd, env: { ...shared, ...env }, input: "", ...options }),
  });
  return {
    store,
    start,
    run: async (args, options) => parsed(await start([...args, "--json"], options).done),
    async worker(args, options) {
      const worker = start(["worker", ...args], options);
      workers.push(worker);
      await worker.waitFor("is ready");
      return worker;
    },
    async stop() {
      for (const { child } of workers) child.kill("SIGKILL");
      await Promise.all(workers.map(({ done }) => done));
    },
  };
}
