import { type Command, Option } from "commander";
import { KirkeError } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import { secretsIn } from "../graph/credentials.ts";
import { Graph } from "../graph/graph.ts";
import type { GraphNode } from "../graph/node.ts";
import { flagOf, typeOfParam } from "../graph/params.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import type { ParamSpec } from "../graph/task.ts";
import { loadPipeline } from "../load/load.ts";
import { visible } from "../ui/visible.ts";
import { withoutSecrets } from "./command-line.ts";
import type { RunFlags } from "./flags.ts";
import { reportErrorsAsJson } from "./lifetime.ts";

function describeParam({ description, default: fallback, env, secret, type }: ParamSpec): string {
  const text = typeof fallback === "string" || fallback instanceof URL ? String(fallback) : stringifyJson(fallback);
  const shown = secret ? "hidden" : withoutSecrets([text])[0] || '""';
  const need = fallback !== undefined ? `default: ${shown}` : type?.endsWith("?") ? "optional" : "required";
  return visible(`${description ? `${description} ` : ""}(${need}${env ? `, env: ${env}` : ""})`);
}

/** A param's flag. Its value is kept apart from the built-in flags', as text under the param's own name. */
class ParamOption extends Option {
  override attributeName(): string {
    return `param:${this.name().replace(/^no-/, "")}`;
  }
}

/** Gives `command` a flag for each param among `nodes`. Parsing then fills the record that this returns. */
function addParamFlags(command: Command, nodes: readonly GraphNode[]): Record<string, string> {
  const given: Record<string, string> = {};
  const taken = new Set(["--help", ...command.options.map(({ long }) => long)]);
  const builtIn = new Set(taken);
  const add = (option: Option, name: string, bare: string): void => {
    if (taken.has(option.long)) return;
    taken.add(option.long);
    command.addOption(option.helpGroup("Params:"));
    command.on(`option:${option.name()}`, (value?: string | null) => {
      given[name] = value ?? bare;
    });
  };
  const unreachable: string[] = [];
  for (const { name, task } of nodes) {
    if (task.spec.kind !== "param") continue;
    const flag = flagOf(name);
    const type = typeOfParam(task.spec).replace(/\?$/, "");
    const description = describeParam(task.spec);
    if (!/^[\p{L}\d][\p{L}\d-]*$/u.test(flag) || builtIn.has(`--${flag}`)) {
      unreachable.push(`  --param ${visible(name)}=<${type}>  ${description}`);
    } else if (type === "boolean") {
      add(new ParamOption(`--${flag} [boolean]`, description), name, "true");
      add(new ParamOption(`--no-${flag}`).hideHelp(), name, "false");
    } else {
      const value = `${type.replace(/\W.*/, "")}${type.endsWith("[]") ? "s" : ""}`;
      add(new ParamOption(`--${flag} <${value}>`, description), name, "");
    }
  }
  if (unreachable.length > 0)
    command.addHelpText("after", `\nParams with no flag of their own:\n${unreachable.join("\n")}`);
  return given;
}

/** Refuses a built-in flag that may have been meant for the param of that name, unless `--param` sets the param. */
function refuseAmbiguousFlags(command: Command, nodes: readonly GraphNode[]): void {
  const given = Object.keys(command.opts().param ?? {}).map(flagOf);
  for (const { name, task } of nodes) {
    const flag = flagOf(name);
    if (task.spec.kind !== "param" || flag === "param" || given.includes(flag)) continue;
    const option = command.options.find(({ long }) => long === `--${flag}`);
    if (!option || option instanceof ParamOption || command.getOptionValue(option.attributeName()) === undefined)
      continue;
    const message = `--${flag} is ambiguous: it is Kirke's own flag, and the pipeline has a param ${name}`;
    const hint = `Set the param with --param ${name}=<value>. Beside that, --${flag} is Kirke's.`;
    throw new KirkeError("usage", message, { hint });
  }
}

/** The values that were given for secret params. */
export function secretValues(nodes: readonly GraphNode[], params: Readonly<Record<string, string>>): string[] {
  const secret = nodes.filter(({ task: { spec } }) => spec.kind === "param" && spec.secret);
  const flags = secret.map(({ name }) => flagOf(name));
  return Object.entries(params).flatMap(([name, value]) => (flags.includes(flagOf(name)) ? [value] : []));
}

/** The part of `kirke <pipeline> --help` that lists its tasks. */
function taskHelp(nodes: readonly GraphNode[]): string {
  const tasks = nodes.filter(({ task }) => task.spec.kind !== "param");
  const width = Math.max(...tasks.map(({ name }) => visible(name).length));
  return `\nTasks:\n${tasks.map(({ name, task }) => `  ${visible(name).padEnd(width)}  ${task.spec.kind}`).join("\n")}`;
}

export interface LoadedPipeline {
  /** As the user gave it. */
  file: string;
  pipeline: Pipeline;
  graph: Graph;
}

/** What the user's files log as they load goes to standard error, since standard output is for data. */
export async function loadQuietly(file: string, load = loadPipeline): Promise<LoadedPipeline> {
  // The URL is left out of the message, since it may hold a password.
  if (file.includes("://") || secretsIn(file).length > 0)
    throw new KirkeError("usage", "cannot load a URL: a pipeline is a local file");
  const { log, info, debug } = console;
  Object.assign(console, { log: console.error, info: console.error, debug: console.error });
  try {
    const pipeline = await load(file);
    return { file, pipeline, graph: new Graph(pipeline) };
  } finally {
    Object.assign(console, { log, info, debug });
  }
}

export const asksForHelp = (args: readonly string[]): boolean => args.includes("--help") || args.includes("-h");

/** The operands that come before any param's flag. Only they can be told from values before the pipeline has loaded. */
export function leadingOperands(command: Command, args: readonly string[]): string[] {
  const { operands } = command.parseOptions([...args]);
  if (command.opts().json) reportErrorsAsJson();
  return operands;
}

/** Parses `args` with a flag for each param of the pipelines. `command` must not have parsed anything yet. */
export function parseRunFlags(command: Command, args: readonly string[], loaded: readonly LoadedPipeline[]): RunFlags {
  if (loaded.length === 0 && !asksForHelp(args)) {
    throw new KirkeError("usage", "no pipeline was given", { hint: "Name its file first, before any param's flag." });
  }
  const nodes = loaded.flatMap(({ graph }) => graph.nodes);
  const params = addParamFlags(command, nodes);
  if (nodes.length > 0) command.addHelpText("after", () => taskHelp(nodes));
  const { param, ...flags } = command.parse(args, { from: "user" }).opts();
  refuseAmbiguousFlags(command, nodes);
  return { ...flags, params: { ...params, ...param } };
}
