import type { Command } from "commander";
import { KirkeError } from "../common/error.ts";
import { secretsIn } from "../graph/credentials.ts";
import { Graph } from "../graph/graph.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import { loadPipeline } from "../load/load.ts";
import type { RunFlags } from "./flags.ts";
import { reportErrorsAsJson } from "./lifetime.ts";
import { addParamFlags, refuseAmbiguousFlags, taskHelp } from "./pipeline-flags.ts";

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
