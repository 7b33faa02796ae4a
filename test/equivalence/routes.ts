import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { kirke } from "../cli.ts";
import { clusterOf, parsed } from "../cluster.ts";

const has = (type, fields) => (events) => expect(events).toContainEqual(expect.objectContaining({ type, ...fields }));

/**
 * The ways to run a pipeline other than the plain one, which streams what it can. `route.ts` knows some by name.
 * `wasTaken` checks in the events that the route was not the plain one after all.
 */
export const routes = {
  staged: {},
  exported: {},
  retried: { wasTaken: has("task-retry") },
  resumed: { resumes: true, wasTaken: has("task-end", { status: "kept" }) },
  "resumed in a function": {
    resumes: true,
    env: { KIRKE_THRESHOLDS: "low" },
    wasTaken: has("run-end", { status: "failed" }),
  },
  serial: { flags: ["--concurrency", "1"] },
  "with low thresholds": { env: { KIRKE_THRESHOLDS: "low" } },
  "with high thresholds": { env: { KIRKE_THRESHOLDS: "high" } },
  "on a cluster": { workers: 2, wasTaken: has("task-start", { worker: expect.any(String) }) },
  parallel: { workers: 2, wasTaken: has("task-start", { worker: expect.any(String) }) },
};

/** Has the modules that `pattern` finds in a folder import `route.ts` in place of "kirke". */
export function reroute(folder, pattern, entry) {
  const route = join(folder, "route.ts");
  writeFileSync(route, readFileSync(join(import.meta.dirname, "route.ts")));
  for (const file of globSync(pattern, { cwd: folder })) {
    const relative = `${"../".repeat(file.split("/").length - 1) || "./"}route.ts`;
    let text = readFileSync(join(folder, file), "utf8").replace('from "kirke"', `from "${relative}"`);
    if (file === entry) text += `\nimport { routeExports } from "${relative}";\nexport const route = routeExports();\n`;
    writeFileSync(join(folder, file), text);
  }
}

let clusters = 0;

/** Runs a pipeline to its end by a route, and gives the last run with the events of all. `queue` is a Redis URL. */
export async function runRoute(name, [file, ...args], { cwd, queue, env: given }) {
  const { flags = [], resumes, workers = 0, env: own } = routes[name] ?? {};
  const env = { ...given, ...own, KIRKE_TEST_ROUTE: name };
  if (workers) {
    // A cluster keeps its cursors and keys in Redis, so each has a database of its own.
    const cluster = clusterOf({ queue: `${queue}/${++clusters % 16}`, env, makeFolder: () => cwd });
    try {
      await Promise.all(Array.from({ length: workers }, () => cluster.worker([file])));
      return await cluster.run([file, ...args]);
    } finally {
      await cluster.stop();
    }
  }
  const run = async (...more) => parsed(await kirke([file, ...args, ...flags, ...more, "--json"], { cwd, env }));
  let last = await run();
  const { events } = last;
  while (resumes && last.error?.message.includes("a failure that the test asked for")) {
    last = await run("--resume");
    events.push(...last.events);
  }
  return { ...last, events };
}
