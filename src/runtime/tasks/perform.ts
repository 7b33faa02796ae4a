import { planCopy } from "../../planner/copy-command.ts";
import { usableOptions } from "../../planner/location-uses.ts";
import type { Table } from "../../staging/table.ts";
import { blame } from "../failure.ts";
import { inputResult, type Job, resolved } from "../job.ts";
import { type Result, tableOf } from "../result.ts";
import { withAttempts } from "../scheduler/attempts.ts";
import { stoppingChildren } from "./children.ts";
import { locate } from "./locate.ts";
import { runOnce } from "./user-code.ts";

/** A table whose failures are its own task's, though it is scanned by another. */
function answerable(job: Job, table: Table): Table {
  const { staging, node } = job.context;
  const prove = async (): Promise<Table> => (table.prove ? answerable(job, await table.prove()) : staging.stage(table));
  if (table.count !== undefined && !table.prove) return table;
  return { ...table, prove: () => prove().catch((error) => Promise.reject(blame(error, node))) };
}

/** Makes a lazy result name its own task when it fails inside its consumer. */
export async function leftToConsumer(
  job: Job,
  result: Extract<Result, { kind: "lazy" }>,
  open: boolean,
): Promise<Result> {
  const { source } = result;
  const table = (): Promise<Table> =>
    source.table().then(
      (table) => (table.prove ? answerable(job, table) : table),
      (error) => Promise.reject(blame(error, job.context.node)),
    );
  const opened = open ? await table() : undefined;
  return { ...result, source: opened ? { table: async () => opened } : { ...source, table } };
}

/** Computes a table now, or leaves it to the task's one consumer. */
async function tableResult(job: Job, build: (staging: Job["context"]["staging"]) => Promise<Table>): Promise<Result> {
  const { context } = job;
  if (job.lazy) {
    const table = answerable(job, await build(context.staging));
    return { kind: "lazy", source: { table: async () => table } };
  }
  return withAttempts(context.policy({ cooperative: true }), async (signal) => {
    const staging = context.stagingFor(signal);
    return { kind: "table", table: await staging.stage(await build(staging)) };
  });
}

/** A task's own work, without its triggers, its schema or its checkpoint. A copy of one table is a read and a write. */
export async function perform(job: Job): Promise<Result> {
  const { node, options, staging, signal } = job.context;
  const { spec } = node.task;
  switch (spec.kind) {
    case "param":
      throw new TypeError("a param is not run");
    case "run":
    case "pipe":
      return stoppingChildren(signal, () => runOnce(job, spec));
    case "each":
      return stoppingChildren(signal, async () => (await import("../each/pruning.ts")).runNarrowly(job, spec));
    case "sql": {
      const { buildQuery } = await import("./query.ts");
      const inputs = spec.values.map((value) => ({
        result: inputResult(job, value),
        name: node.needs.find(({ task }) => task === value)?.name,
      }));
      if (/\b(join|order|group|distinct|over|pivot|union|except|intersect)\b/i.test(spec.strings.join(" ")))
        await staging.allowMoreMemory();
      return tableResult(job, (staging) => buildQuery(staging, spec.strings, inputs));
    }
    case "convert": {
      const { replacedIn, replacedTable, replacement } = await import("./converter.ts");
      const [input, change] = [
        inputResult(job, spec.input),
        replacement(resolved(job, spec.from), resolved(job, spec.to)),
      ];
      if (input.kind === "value") return { ...input, value: replacedIn(input.value, change) };
      return tableResult(job, async (staging) => replacedTable(staging, await tableOf(input, staging), change));
    }
    case "concat": {
      const { unionByName } = await import("../../staging/union.ts");
      return tableResult(job, async (staging) =>
        unionByName(staging, await Promise.all(spec.input.map((input) => tableOf(inputResult(job, input), staging)))),
      );
    }
    case "read":
      return (await import("./read.ts")).read(job, resolved(job, spec.location), options, job.lazy === true);
    case "write":
    case "execute": {
      const { write, execute } = await import("./write.ts");
      const to = resolved(job, spec.location);
      const usable = usableOptions(job.context, { location: locate(to, options as object), use: spec.kind, options });
      return spec.kind === "write"
        ? write(job, spec.input, to, usable)
        : execute(job, to, resolved(job, spec.statements), usable);
    }
    case "copy": {
      const [from, to] = [resolved(job, spec.from), resolved(job, spec.to)];
      const plan = planCopy(from, to, options);
      const target = usableOptions(job.context, { location: plan.to, use: "write", options: plan.target });
      if (plan.wholeDatabase) {
        const source = usableOptions(job.context, { location: plan.from, use: "read", options: plan.source });
        return (await import("./copy.ts")).copyWholeDatabase(job, { ...plan, source, target });
      }
      if (!job.results.has(spec)) job.results.set(spec, await readForCopy(job));
      return (await import("./write.ts")).write(job, spec, to, target);
    }
  }
}

/** The rows of a copy of one table. Its `perform` finds them in the results, under its spec. */
export async function readForCopy(job: Job): Promise<Result> {
  const { node, options } = job.context;
  const spec = node.task.spec as Extract<typeof node.task.spec, { kind: "copy" }>;
  const from = resolved(job, spec.from);
  const { source } = planCopy(from, resolved(job, spec.to), options);
  const lazy = !source.retries && source.timeout === undefined && !options.retries;
  const result = await (await import("./read.ts")).read(job, from, source, lazy);
  // The copy's own schema is applied with its input triggers.
  if (!source.schema || source.schema === options.schema) return result;
  return (await import("../validation/apply-schema.ts")).applySchema(job, result, source.schema, spec);
}
