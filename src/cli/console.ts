import { createRequire } from "node:module";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { inspect } from "node:util";
import { KirkeError, reportOf } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";
import type { GraphNode } from "../graph/node.ts";
import { isEffect, Task } from "../graph/task.ts";
import * as api from "../index.ts";
import { loadPipeline } from "../load/load.ts";
import { userError } from "../runtime/failure.ts";
import { TableRows } from "../runtime/rows.ts";
import { mask, masked } from "../runtime/secrets/secrets.ts";
import { formatError } from "../ui/format-error.ts";
import { paintFor } from "../ui/paint.ts";
import { visible } from "../ui/visible.ts";
import { Evaluator } from "./console-evaluate.ts";
import { ConsoleRunner } from "./console-runner.ts";
import { type ExitCode, openSettings, type RunFlags } from "./flags.ts";
import { catchStrayErrors, exitCodeOf } from "./lifetime.ts";
import { printResult, writeOut } from "./print.ts";
import { printTable } from "./sql.ts";

const HELP = `call(task)           run a task and all that it needs
call(task, payload)  run it on a payload instead of its input
.sql <query>         query tasks, variables and rejects by name
.tasks               list the tasks
.exit                leave, as Ctrl-D does
Anything else is JavaScript, with await, require, Kirke's API and the
pipeline's exports. _ is the last result.
`;
const commands = [".sql", ".tasks", ".help", ".exit"];
const identifier = /^[\p{ID_Start}_$][\p{ID_Continue}$]*$/u;

function describe({ name, task, needs }: GraphNode): string {
  const kind = task.spec.kind + (isEffect(task) ? ", changes data" : "");
  const edges = needs.length > 0 ? ` ← ${needs.map((need) => need.name).join(", ")}` : "";
  return `${visible(name)} ${paintFor(process.stdout)("dim", visible(`(${kind})${edges}`))}\n`;
}

async function show(value: unknown, { run }: ConsoleRunner): Promise<unknown> {
  if (value === undefined) return;
  if (value instanceof Task) return writeOut(describe(run.graph.nodeOf(value)));
  if (value instanceof TableRows) return printTable(run.staging, TableRows.tableOf(value));
  if (!process.stdout.isTTY) return printResult("console", { kind: "value", value: masked(value, new Set()) });
  return writeOut(`${mask(inspect(value, { depth: 6, colors: process.stdout.hasColors() }))}\n`);
}

async function answer(input: string, runner: ConsoleRunner, evaluator: Evaluator): Promise<unknown> {
  const [, command, rest = ""] = /^\s*(\.[a-z]+)(.*)/s.exec(input) ?? [];
  if (command === ".help") return writeOut(HELP);
  if (command === ".tasks") return writeOut(runner.run.graph.nodes.map(describe).join(""));
  if (command && command !== ".sql") {
    throw new KirkeError("usage", `${command} is not a command`, { hint: suggest(command, commands) });
  }
  const variable = async (name: string): Promise<unknown> =>
    identifier.test(name) ? evaluator.evaluate(name).catch(() => undefined) : undefined;
  const table = command && (await runner.query(rest, variable));
  const value = command ? table && new TableRows(runner.run.staging, table) : await evaluator.evaluate(input);
  if (value !== undefined) Reflect.set(globalThis, "_", value);
  return show(value, runner);
}

function complete(line: string, names: readonly string[]): [string[], string] {
  const [word] = /^\.\w*$|[\w$]*$/.exec(line)!;
  return [
    [...new Set([...commands, ...names])].filter((name) => name.startsWith(word) && (word || name[0] !== ".")),
    word,
  ];
}

/** Answers lines until the input ends. Piped input stops at its first error, since later lines may depend on it. */
async function converse(runner: ConsoleRunner, evaluator: Evaluator, names: readonly string[]): Promise<ExitCode> {
  const interactive = process.stdin.isTTY === true;
  using lines = createInterface({
    input: process.stdin,
    output: interactive ? process.stderr : undefined,
    completer: (line: string) => complete(line, names),
  });
  const report = (error: unknown): void => void process.stderr.write(`${formatError(reportOf(userError(error)))}\n`);
  let pending = "";
  let busy = false;
  let open = interactive;
  const prompt = (): void => {
    lines.setPrompt(pending ? "...    " : "kirke> ");
    if (open) lines.prompt();
  };
  lines.on("close", () => {
    open = false;
  });
  lines.on("SIGINT", () => {
    pending = "";
    lines.write(null, { ctrl: true, name: "e" });
    lines.write(null, { ctrl: true, name: "u" });
    process.stderr.write("^C (.exit or Ctrl-D leaves)\n");
    prompt();
  });
  using _errors = catchStrayErrors((error) => (busy ? runner.cancel(error) : report(error)));

  async function attempt(input: string): Promise<ExitCode> {
    busy = true;
    // While code runs, Ctrl-C is a signal. The first cancels the call, and once it has, a second ends the process.
    const cancel = (): void => runner.cancel();
    if (open) process.stdin.setRawMode(false);
    process.once("SIGINT", cancel);
    try {
      await answer(input, runner, evaluator);
      return 0;
    } catch (error) {
      report(error);
      return exitCodeOf(userError(error));
    } finally {
      process.off("SIGINT", cancel);
      if (open) process.stdin.setRawMode(true);
      busy = false;
    }
  }

  prompt();
  for await (const line of lines) {
    if (line.trim() === ".exit") break;
    const input = pending + line;
    // On a terminal, an empty line gives up on code that cannot be finished.
    const more = !/^\s*\./.test(input) && (line !== "" || !interactive) && Evaluator.needsMore(input);
    pending = more ? `${input}\n` : "";
    const code = more || input.trim() === "" ? 0 : await attempt(input);
    if (code !== 0 && !interactive) return code;
    prompt();
  }
  return pending && !interactive ? await attempt(pending) : 0;
}

/** A REPL with a pipeline's exports in scope. */
export async function consoleCommand(file: string, flags: RunFlags): Promise<ExitCode> {
  const pipeline = await loadPipeline(file);
  await using cleanups = new AsyncDisposableStack();
  const runner = new ConsoleRunner(pipeline, await openSettings(flags, cleanups));
  cleanups.defer(() => runner.run.close());
  const evaluator = cleanups.adopt(new Evaluator(), (evaluator) => evaluator.close());
  const { graph } = runner.run;
  graph.refuseProblems();
  const scope = { ...api, call: runner.call.bind(runner), require: createRequire(resolve(file)), ...pipeline.exports };
  // An export with the name of a global, such as `process`, would take it from Kirke too. `call("name")` reaches it.
  const entries = Object.entries(scope).filter(([name]) => !(name in globalThis));
  Object.assign(globalThis, Object.fromEntries(entries));
  if (process.stdin.isTTY) process.stderr.write(paintFor(process.stderr)("dim", HELP));
  return await converse(runner, evaluator, [...entries.map(([name]) => name), ...graph.nodes.map(({ name }) => name)]);
}
