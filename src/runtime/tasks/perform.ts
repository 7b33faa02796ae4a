import { connectorFor, type Location } from "../../connectors/location.ts";
import type { WriteOptions } from "../../graph/io-options.ts";
import type { Spec } from "../../graph/task.ts";
import { usableOptions } from "../../planner/location-uses.ts";
import type { Staging } from "../../staging/staging.ts";
import type { Table } from "../../staging/table.ts";
import { blame } from "../failure.ts";
import { inputResult, type Job, resolved } from "../job.ts";
import { asTable, computed, type Result } from "../result.ts";
import { withAttempts } from "../scheduler/attempts.ts";
import { stoppingChildren } from "./children.ts";
import type { Target } from "./commit-protocol.ts";
import { scansEveryRow } from "./full-scan.ts";
import { locate, locateCopy } from "./locate.ts";
import { runOnce } from "./user-code.ts";

/** A table whose failures are its own task's, though it is scanned by another. */
function answerable(job: Job, table: Table): Table {
  const { staging, node } = job.context;
  const prove = async (): Promise<Table> => (table.prove ? answerable(job, await table.prove()) : staging.stage(table));
  if (table.count !== undefined && !table.prove) return table;
  return { ...table, prove: () => prove().catch((error) => Promise.reject(blame(error, node))) };
}

/** Makes a lazy result name its own task when it fails inside its consumer. */
export async function leftToConsumer(job: Job, result: Extract<Result, { kind: "lazy" }>): Promise<Result> {
  const { source } = result;
  const { node } = job.context;
  let opened: Promise<Table> | undefined;
  const table = (): Promise<Table> =>
    (opened ??= source.table().then(
      (table) => (table.prove ? answerable(job, table) : table),
      (error) => Promise.reject(blame(error, node)),
    ));
  // Only a write can do without the table. For a query, opening it now lets the source load while other inputs do.
  if (node.dependents.every(({ task }) => task.spec.kind !== "write")) await table();
  return { ...result, source: { ...source, table } };
}

/** Computes a table now, or leaves it to the task's one consumer. */
async function tableResult(job: Job, build: (staging: Staging) => Promise<Table>): Promise<Result> {
  const { context } = job;
  if (job.step.rows?.take === "inline") {
    const built = await build(context.staging);
    const table = answerable(job, built);
    return { kind: "lazy", source: { table: async () => table }, typesKnown: !built.prove };
  }
  return withAttempts(context.policy({ cooperative: true }), async (signal) => {
    const staging = context.stagingFor(signal);
    return { kind: "table", table: await staging.stage(await build(staging)) };
  });
}

async function query(job: Job, { strings, values }: Extract<Spec, { kind: "sql" }>): Promise<Result> {
  const { node, staging } = job.context;
  const { buildQuery } = await import("./query.ts");
  const inputs = values.map((value) => ({
    result: inputResult(job, value),
    name: node.needs.find(({ task }) => task === value)?.name,
  }));
  // This only saves time: a query that runs short of memory gets more anyway.
  if (/\b(join|order|group|distinct|over|pivot|union|except|intersect)\b/i.test(strings.join(" ")))
    await staging.allowMoreMemory();
  return tableResult(job, async (staging) => {
    const table = await buildQuery(staging, strings, inputs);
    const unproven: typeof inputs = [];
    for (const input of table.prove ? inputs : [])
      if (input.result.kind === "lazy" && !input.result.typesKnown && (await input.result.source.table()).prove)
        unproven.push(input);
    if (unproven.length === 0 || (await scansEveryRow(staging, table.sql, unproven.length))) return table;
    const stage = async (input: (typeof inputs)[number]): Promise<void> => {
      input.result = await computed(input.result, staging);
    };
    await Promise.all(unproven.map(stage));
    return buildQuery(staging, strings, inputs);
  });
}

/** A task's own work, without its triggers, its schema or its checkpoint. A copy of one table is a read and a write. */
export async function perform(job: Job): Promise<Result> {
  const { node, options, signal } = job.context;
  const { spec } = node.task;
  const locationOf = (spec: { location: unknown }): Location => locate(resolved(job, spec.location), options as object);
  const targetAt = async (location: Location, use: "write" | "execute", options: WriteOptions): Promise<Target> => {
    const usable = usableOptions(job.context, { location, use, options });
    return { connector: await connectorFor(location), location, options: usable };
  };
  switch (spec.kind) {
    case "param":
      throw new TypeError("a param is not run");
    case "run":
    case "pipe":
      return stoppingChildren(signal, () => runOnce(job, spec));
    case "each":
      return stoppingChildren(signal, async () => (await import("../each/pruning.ts")).runNarrowly(job, spec));
    case "sql":
      return query(job, spec);
    case "convert": {
      const { replacedIn, replacedTable, replacement } = await import("./converter.ts");
      const input = inputResult(job, spec.input);
      const change = replacement(resolved(job, spec.from), resolved(job, spec.to));
      if (input.kind === "value") return { ...input, value: replacedIn(input.value, change) };
      return tableResult(job, async (staging) => replacedTable(staging, await asTable(input, staging), change));
    }
    case "concat": {
      const { unionByName } = await import("../../staging/union.ts");
      return tableResult(job, async (staging) =>
        unionByName(staging, await Promise.all(spec.input.map((input) => asTable(inputResult(job, input), staging)))),
      );
    }
    case "read":
      return (await import("./read.ts")).performRead(job, locationOf(spec), options);
    case "write":
    case "execute": {
      const { performWrite, performExecute } = await import("./write.ts");
      const target = await targetAt(locationOf(spec), spec.kind, options);
      return spec.kind === "write"
        ? performWrite(job, spec.input, target)
        : performExecute(job, resolved(job, spec.statements), target);
    }
    case "copy": {
      const sides = locateCopy(job);
      const target = await targetAt(sides.to, "write", sides.target);
      if (sides.wholeDatabase) {
        const source = usableOptions(job.context, { location: sides.from, use: "read", options: sides.source });
        return (await import("./copy.ts")).copyWholeDatabase(job, { ...sides, source }, target);
      }
      if (!job.results.has(spec)) job.results.set(spec, await readForCopy(job));
      return (await import("./write.ts")).performWrite(job, spec, target);
    }
  }
}

/** The rows of a copy of one table. Its `perform` finds them in the results, under its spec. */
export async function readForCopy(job: Job): Promise<Result> {
  const { node, options } = job.context;
  const { from, source } = locateCopy(job);
  const result = await (await import("./read.ts")).performRead(job, from, source);
  // The copy's own schema is applied with its input triggers.
  if (!source.schema || source.schema === options.schema) return result;
  return (await import("../validation/apply-schema.ts")).applySchema(job, result, source.schema, node.task.spec);
}
