import { type Command, Option } from "commander";
import { MODES } from "../graph/io-options.ts";
import { preloadPipeline } from "../load/load.ts";
import {
  commaList,
  type ExitCode,
  namedValue,
  positiveInteger,
  type RunFlags,
  type SharedFlag,
  wholeNumber,
} from "./flags.ts";
import type { LoadedPipeline } from "./pipeline-command.ts";

/** A command that gives no code has succeeded. */
export type CommandEnd = Promise<ExitCode> | Promise<void>;

interface CommandBase {
  name: string;
  /** Its operands, as commander spells them. */
  operands: string;
  summary: string;
  examples: readonly string[];
  shared?: readonly SharedFlag[];
  /** Adds the flags that are this command's alone. */
  define?(command: Command): void;
}

interface PlainCommand extends CommandBase {
  // biome-ignore lint/suspicious/noExplicitAny: `operands` and `define` decide their shapes
  run(operands: any[], flags: any): CommandEnd;
}

/** A command whose operands are pipelines, and that takes their params as flags. */
interface PipelineCommand extends CommandBase {
  /** How to load them, if the command loads them again by itself. */
  load?: typeof preloadPipeline;
  runPipelines(loaded: LoadedPipeline[], flags: RunFlags): CommandEnd;
}

export type CommandSpec = PlainCommand | PipelineCommand;

const choice = (flags: string, description: string, ...choices: string[]): Option =>
  new Option(flags, description).choices(choices);

const filesOf = (loaded: readonly LoadedPipeline[]): string[] => loaded.map(({ file }) => file);

export const commands: readonly CommandSpec[] = [
  {
    name: "copy",
    operands: "<from> <to>",
    summary: "copy a file, a table or a whole database",
    examples: [
      "kirke copy orders.csv orders.parquet",
      "kirke copy orders.csv postgres://localhost/shop --table orders --mode merge --key id",
      "kirke copy mysql://root@localhost/shop postgres://localhost/shop --exclude audit",
      "kirke copy shop.sqlite - --table users --format jsonl",
    ],
    shared: ["dryRun", "explain", "concurrency", "memory", "json"],
    define: (command) =>
      command
        .option("--table <name>", "the table to read, or to write if the source has none")
        .option("--to-table <name>", "the table to write, if its name differs")
        .option("--query <sql>", "read the result of a query in the source's own dialect")
        .addOption(choice("--mode <mode>", "what to do with existing rows", ...MODES))
        .option("--key <columns>", "the columns that identify a row", commaList)
        .option("--add-columns", "add the columns that an existing table lacks")
        .option("--include <tables>", "copy only these tables of a database", commaList)
        .option("--exclude <tables>", "leave out these tables of a database", commaList)
        .option(
          "--convert <column=how>",
          "epoch-s, epoch-ms, microseconds or round, as in events.at=epoch-ms",
          namedValue,
        )
        .addOption(choice("--target-triggers <state>", "whether the target's triggers run", "off", "fire"))
        .option("--row-security", "read only the rows that the server's policies let this role see")
        .option("--format <format>", "the format of the side whose name does not tell, such as -")
        .option("--from-format <format>", "the source's format")
        .option("--to-format <format>", "the target's format")
        .option("--sheet <name>", "the sheet of a workbook")
        .option("--rows <path>", "the dotted path to the rows inside a JSON or YAML wrapper")
        .option("--delimiter <character>", "the CSV delimiter; \\t is a tab", (text) => text.replace("\\t", "\t"))
        .option("--header", "the first row holds the names, even if it looks like data")
        .option("--no-header", "the first row is data")
        .option("--pad-rows", "take every line under the header for a row, and fill short ones with NULL")
        .option("--skip-lines <n>", "the lines to skip before the header", wholeNumber)
        .option("--encoding <name>", "the text encoding, such as windows-1252")
        .addOption(choice("--decimal <mark>", "the decimal mark", ".", ","))
        .option("--date-format <format>", "how dates are written, such as DD/MM/YYYY")
        .option("--nulls <words>", "the words that stand for NULL, such as NA,-", commaList)
        .option("--no-infer-types", "read every column as text")
        .addOption(choice("--on-error <action>", "what to do with a bad row", "fail", "skip"))
        .option("--option <name=value>", "any other option of copy(), as text or JSON", namedValue),
    run: async ([from, to], flags) => (await import("./copy.ts")).copyCommand(from, to, flags),
  },
  {
    name: "diff",
    operands: "<a> <b>",
    summary: "compare two files, tables or databases",
    examples: ["kirke diff old.csv new.csv --key id", "kirke diff shop.sqlite postgres://localhost/shop --table users"],
    define: (command) =>
      command
        .option("--table <name>", "the table to compare")
        .option("--to-table <name>", "the table in <b>, if its name differs")
        .option("--key <columns>", "the columns that identify a row", commaList)
        .option("--row-security", "compare only the rows that the server's policies let this role see")
        .option("--encoding <name>", "the encoding of the text in <a>")
        .option("--json", "print the differences as JSON"),
    run: async ([a, b], flags) => (await import("./diff.ts")).diffCommand(a, b, flags),
  },
  {
    name: "check",
    operands: "<pipeline>",
    summary: "find every problem that needs no run",
    examples: ["kirke check migrate.ts --to postgres://localhost/shop"],
    shared: ["only", "param"],
    runPipelines: async ([loaded], flags) => (await import("./check.ts")).checkCommand(loaded!, flags),
  },
  {
    name: "graph",
    operands: "<pipeline>",
    summary: "draw the graph",
    examples: [
      "kirke graph migrate.ts",
      "kirke graph migrate.ts --format svg > migrate.svg",
      "kirke graph migrate.ts --open",
    ],
    define: (command) =>
      command
        .addOption(choice("--format <format>", "how to draw it", "text", "dot", "mermaid", "svg").default("text"))
        .option("--only <tasks>", "draw only these tasks and what they need", commaList)
        .option("--open", "show the picture in the default viewer"),
    run: async ([file], flags) => (await import("./graph.ts")).graphCommand(file, flags),
  },
  {
    name: "sql",
    operands: "<pipeline> <query>",
    summary: "query the last run's tables and rejects",
    examples: ['kirke sql migrate.ts "from rejects"', 'kirke sql migrate.ts "select count(*) from users"'],
    define: (command) => command.option("--json", "print JSON Lines on a terminal too"),
    run: async ([file, query], flags) => (await import("./sql.ts")).sqlCommand(file, query, flags),
  },
  {
    name: "console",
    operands: "<pipeline>",
    summary: "open a REPL with the pipeline loaded",
    examples: ["kirke console migrate.ts --dry-run"],
    shared: ["dryRun", "concurrency", "memory", "param"],
    load: preloadPipeline,
    runPipelines: async ([loaded], flags) => (await import("./console.ts")).consoleCommand(loaded!.file, flags),
  },
  {
    name: "runs",
    operands: "[pipeline]",
    summary: "list past runs, or show one by its number",
    examples: ["kirke runs", "kirke runs 12", "kirke runs migrate.ts --limit 3 --json"],
    define: (command) =>
      command.option("--limit <n>", "how many runs to list", positiveInteger).option("--json", "print JSON Lines"),
    run: async ([pipeline], flags) => (await import("./runs.ts")).runsCommand({ pipeline, ...flags }),
  },
  {
    name: "state",
    operands: "[pipeline]",
    summary: "show or reset cursors, once keys and task state",
    examples: ["kirke state", "kirke state sync.ts --reset orders"],
    define: (command) =>
      command
        .option("--reset [task]", "forget what the pipeline, or one of its tasks, remembers")
        .option("--json", "print JSON Lines"),
    run: async ([file], flags) => (await import("./state.ts")).stateCommand(file, flags),
  },
  {
    name: "serve",
    operands: "<pipeline...>",
    summary: "run schedules and watchers until stopped",
    examples: ["kirke serve sync.ts report.ts"],
    shared: ["only", "dryRun", "concurrency", "memory", "json", "param", "queue", "store"],
    load: preloadPipeline,
    runPipelines: async (loaded, flags) => (await import("./serve.ts")).serveCommand(filesOf(loaded), flags),
  },
  {
    name: "worker",
    operands: "<pipeline...>",
    summary: "execute tasks from a cluster's queue",
    examples: ["kirke worker sync.ts --queue redis://localhost --store s3://bucket/kirke"],
    shared: ["queue", "store", "concurrency", "memory", "json", "param"],
    load: preloadPipeline,
    runPipelines: async (loaded, flags) => (await import("./worker.ts")).workerCommand(filesOf(loaded), flags),
  },
  {
    name: "init",
    operands: "[folder]",
    summary: "start a project: a pipeline, its data, a test and editor types",
    examples: ["kirke init", "kirke init my-migration"],
    run: async ([folder]) => (await import("./init.ts")).initCommand(folder),
  },
  {
    name: "test",
    operands: "[files...]",
    summary: "run node:test tests that are written in TypeScript",
    examples: ["kirke test", "kirke test kirke.test.ts"],
    run: async ([files]) => (await import("./test.ts")).testCommand(files),
  },
];
