import { equal } from "node:assert";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Job, Runner } from "../job.ts";
import { server } from "../servers.ts";
import { executable, folder, pipeline } from "../workspace.ts";

let queues = 0;

/** Races one pipeline on `many` workers against the same on `few`, each group with a Redis database of its own. */
function scaling(name: string, source: string, expected: string, many: number, few: number, faster?: number): Job {
  return {
    name,
    needs: ["redis-server"],
    fixed: true,
    async prepare() {
      const redis = await server("redis");
      const workers: ChildProcess[] = [];
      const on = async (count: number): Promise<Omit<Runner, "name">> => {
        const flags =
          count > 0 ? ["--queue", `${redis.url.replace(/\/\d*$/, "")}/${++queues}`, "--store", "store"] : [];
        const command = pipeline(source, [...flags, "--print", "result"]);
        for (let n = 0; n < count; n++) {
          workers.push(
            spawn(executable, ["worker", command[1]!, ...flags], { cwd: folder, stdio: ["ignore", "ignore", "pipe"] }),
          );
          await once(workers.at(-1)!.stderr!, "data");
        }
        return { command, check: (stdout) => equal(stdout.trim(), expected) };
      };
      return {
        kirke: await on(many),
        peers: [{ name: few > 0 ? `${few} worker` : "no cluster", ...(await on(few)), faster }],
        stop: () => workers.map((worker) => worker.kill("SIGKILL")),
      };
    },
  };
}

const counted = (items: number, run: string): string =>
  `export const result = defineTask({ each: Array.from({ length: ${items} }, (_, n) => n), parallel: true, run: ${run} }).pipe((rows) => rows.count);`;

export const clusterJobs: Job[] = [
  scaling(
    "An each that waits, on 4 workers",
    counted(900, "(n) => new Promise((resolve) => setTimeout(resolve, 10, n))"),
    "900",
    4,
    1,
    3.4,
  ),
  scaling(
    "An each that computes, on 2 workers",
    counted(2000, "(n) => { for (let i = 0; i < 4e5; i++) n = (n * 31 + i) % 1000003; return n; }"),
    "2000",
    2,
    1,
    1.6,
  ),
  scaling(
    "A chain of 100 queries, on 1 worker",
    `let last = sql\`select 1 as n\`;
    for (let n = 1; n < 100; n++) last = sql\`select n + 1 as n from \${last}\`;
    export const result = last;`,
    '{"n":100}',
    1,
    0,
  ),
];
