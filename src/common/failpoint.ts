import { appendFileSync } from "node:fs";

const { KIRKE_FAILPOINT: wanted = "", KIRKE_FAILPOINT_LOG: log } = process.env;
const [target, signal = "SIGKILL"] = wanted.split("=");
const passes = new Map<string, number>();

/**
 * A named place at which a test can stop the process. `KIRKE_FAILPOINT=name#2` kills it at the second pass, and
 * `name#1=SIGSTOP` pauses it at the first. `KIRKE_FAILPOINT_LOG` is a file that gets a line for each pass.
 */
export function failpoint(name: string): void {
  if (!target && !log) return;
  passes.set(name, (passes.get(name) ?? 0) + 1);
  const pass = `${name}#${passes.get(name)}`;
  if (log) appendFileSync(log, `${pass}\n`);
  if (pass === target) process.kill(process.pid, signal);
}

/** Runs one step of a commit or a recovery between the failpoints `name.before` and `name.after`. */
export async function withFailpoints<T>(name: string, step: () => T | Promise<T>): Promise<T> {
  failpoint(`${name}.before`);
  const result = await step();
  failpoint(`${name}.after`);
  return result;
}
