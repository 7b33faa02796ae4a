import { existsSync } from "node:fs";
import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";
import { withoutSecrets } from "./command-line.ts";
import { type CommandSpec, commands } from "./commands.ts";
import { allSharedFlags, type ExitCode, type SharedFlag, sharedOptions } from "./flags.ts";
import { reportErrorsAsJson } from "./lifetime.ts";
import {
  asksForHelp,
  type LoadedPipeline,
  leadingOperands,
  loadQuietly,
  parseRunFlags,
  secretValues,
} from "./pipeline-command.ts";

const defaultFiles = ["kirke.edn", "kirke.yaml", "kirke.yml", "kirke.ts"];

const examplesHelp = (examples: readonly string[]): string => `\nExamples:\n  ${examples.join("\n  ")}`;

/** Commander quotes the words at fault, and any value among them may be a secret. */
function usageError({ message }: CommanderError, command: Command): KirkeError {
  const unknown = /^error: unknown option '([^=']*)/.exec(message)?.[1];
  const flags = command.options.map(({ long }) => long!);
  const near = unknown && suggest(unknown, flags);
  const text = unknown
    ? `unknown option ${unknown}`
    : message.replace(/^error: |(?<=^error: too many .* but got \d+)\D.*/gs, "");
  const help = command.name() === "kirke" ? "kirke <pipeline>" : command.name();
  return new KirkeError("usage", withoutSecrets(text.split("'")).join("'"), {
    hint: near?.startsWith("Did you mean") ? near : `See \`${help} --help\`.`,
  });
}

function newCommand(name: string, flags: readonly SharedFlag[] = []): Command {
  const command = new Command(name).showSuggestionAfterError(false).configureOutput({ outputError: () => {} });
  command.exitOverride((error) => {
    throw error.exitCode === 0 ? error : usageError(error, command);
  });
  for (const option of sharedOptions(flags)) command.addOption(option);
  return command.helpOption("-h, --help", "show this help");
}

function subcommand({ name, operands, summary, examples, shared, define }: CommandSpec): Command {
  const command = newCommand(`kirke ${name}`, shared).arguments(operands);
  define?.(command);
  return command
    .description(`${summary[0]!.toUpperCase()}${summary.slice(1)}.`)
    .addHelpText("after", examplesHelp(examples));
}

function overviewHelp(): string {
  const heads = commands.map(({ name, operands }) => `${name} ${operands}`);
  const width = Math.max(...heads.map(({ length }) => length));
  const examples = [
    "kirke init",
    "kirke migrate.ts --to postgres://localhost/shop --dry-run",
    "kirke migrate.ts --print users",
    "kirke migrate.ts --help     lists that pipeline's params and tasks",
    "kirke copy --help",
  ];
  const lines = commands.map(({ summary }, index) => `  ${heads[index]!.padEnd(width)}  ${summary}`);
  return `\nCommands:\n${lines.join("\n")}\n${examplesHelp(examples)}`;
}

const pipelineCommand = (): Command => newCommand("kirke", allSharedFlags).argument("[pipeline]");

const overview = (): Command =>
  pipelineCommand()
    .version(manifest.version, "--version", "show the version")
    .usage("[pipeline] [options]\n       kirke <command> [options]")
    .description(`Runs a pipeline: a .ts, .edn or .yaml file. The default is ./kirke.edn, kirke.yaml or kirke.ts.`)
    .addHelpText("after", overviewHelp);

async function runSubcommand(spec: CommandSpec, args: readonly string[]): Promise<ExitCode> {
  const command = subcommand(spec);
  if ("run" in spec) {
    command.action(() => {}).parse(args, { from: "user" });
    if (spec.shared?.includes("json") && command.opts().json) reportErrorsAsJson();
    return (await spec.run(command.processedArgs, command.opts())) ?? 0;
  }
  const files = leadingOperands(subcommand(spec), args).slice(0, spec.operands.includes("...") ? undefined : 1);
  const loaded: LoadedPipeline[] = [];
  for (const file of files) loaded.push(await loadQuietly(file, spec.load));
  return (await spec.runPipelines(loaded, parseRunFlags(command, args, loaded))) ?? 0;
}

function refuseUnknownCommand(word: string): void {
  if (!/^[\w-]+$/.test(word) || existsSync(word)) return;
  const file = [".ts", ".edn", ".yaml"].map((extension) => word + extension).find((name) => existsSync(name));
  const names = commands.map(({ name }) => name);
  const hint = file ? `Did you mean "${file}"?` : suggest(word, names);
  throw new KirkeError("usage", `there is no command or file named "${word}"`, { hint });
}

async function runPipeline(args: readonly string[]): Promise<ExitCode> {
  // Anywhere else, `--version` is free to be a param's flag.
  if (args.length === 1 && args[0] === "--version") overview().parse(args, { from: "user" });
  const [named] = leadingOperands(pipelineCommand(), args);
  const wantsHelp = asksForHelp(args);
  const file = named ?? (wantsHelp ? undefined : defaultFiles.find((name) => existsSync(name)));
  if (file === undefined && (wantsHelp || args.length === 0)) overview().help();
  if (named !== undefined) refuseUnknownCommand(named);
  const loaded = file === undefined ? [] : [await loadQuietly(file)];
  const command = pipelineCommand().usage(`${file} [options]`);
  const flags = parseRunFlags(command, args, loaded);
  const { pipeline, graph } = loaded[0]!;
  if (named === undefined && command.args.length > 0) {
    throw new KirkeError("usage", "the pipeline's file must come before the flags of its params");
  }
  const watches = (): boolean => graph.select(flags).some(({ task }) => Object(task.options).watch);
  // A look at one result, or at what would change, ends by itself.
  const watch = flags.watch || (flags.print === undefined && !flags.dryRun && graph.problems.length === 0 && watches());
  if (watch && !flags.explain) {
    graph.refuseProblems();
    return (await import("./serve.ts")).watchCommand(file!, pipeline, flags);
  }
  const typed = withoutSecrets(args, secretValues(graph.nodes, flags.params));
  return (await import("./run.ts")).runCommand(pipeline, { ...flags, watch }, ["kirke", ...typed]);
}

/** Runs the command that `args` spell. */
export async function main(args: readonly string[]): Promise<ExitCode> {
  if (args[0] === "help") return main([...args.slice(1), "--help"]);
  const spec = commands.find(({ name }) => name === args[0]);
  try {
    return await (spec ? runSubcommand(spec, args.slice(1)) : runPipeline(args));
  } catch (error) {
    // Commander has printed the help or the version.
    if (error instanceof CommanderError) return 0;
    throw error;
  }
}
