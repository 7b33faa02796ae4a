import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import type { Runner } from "./job.ts";
import { folder, inFolder } from "./workspace.ts";

export interface Figures {
  seconds: number;
  /** Peak resident memory. Known where GNU time is installed. */
  megabytes?: number;
}

const hasTime = process.platform === "linux" && existsSync("/usr/bin/time");

async function runOnce({ name, command, before, check }: Runner, env: object, checked: boolean): Promise<Figures> {
  const watched = checked && hasTime;
  await before?.();
  const words = typeof command === "string" ? ["sh", "-c", command] : command;
  const [program, ...args] = watched ? ["/usr/bin/time", "-f", "%M", "-o", inFolder("memory"), ...words] : words;
  const output = { stdout: "", stderr: "" };
  const began = performance.now();
  const child = spawn(program!, args, {
    cwd: folder,
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].on("data", (text) => {
      output[stream] = (output[stream] + text).slice(-10_000);
    });
  }
  const code = await new Promise((resolve, reject) => child.on("error", reject).on("close", resolve));
  const seconds = (performance.now() - began) / 1000;
  if (code !== 0) throw new Error(`${name} exited with ${code}: ${output.stderr.slice(-1500)}`);
  if (checked) await check(output.stdout);
  return { seconds, megabytes: watched ? Number(readFileSync(inFolder("memory"), "utf8")) / 1024 : undefined };
}

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1]!;

/**
 * Times whole processes, taking turns so that noise falls on all alike. The first round checks each output, takes its
 * memory and warms the caches. Short runs are repeated more often, and very long ones count that first round alone.
 */
export async function race(runners: readonly Runner[], rounds: number, env: object = {}): Promise<Figures[]> {
  const first: Figures[] = [];
  for (const runner of runners) {
    first.push(await runOnce(runner, env, true));
  }
  const times = runners.map((): number[] => []);
  const count = Math.max(...first.map(({ seconds }) => seconds)) < 0.5 ? rounds * 7 : rounds;
  for (let round = 0; round < count; round++) {
    for (const [at, runner] of runners.entries()) {
      if (first[at]!.seconds < 10) times[at]!.push((await runOnce(runner, env, false)).seconds);
    }
  }
  return first.map((figures, at) => ({
    ...figures,
    seconds: times[at]!.length > 0 ? median(times[at]!) : figures.seconds,
  }));
}
