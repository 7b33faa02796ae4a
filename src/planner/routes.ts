import { thresholds } from "../common/thresholds.ts";
import { formatOf, type LocationUse } from "../connectors/applicable-options.ts";
import { isDatabase } from "../connectors/location.ts";
import type { CopyOptions } from "../graph/io-options.ts";
import { inputsOf, sideInputs } from "../graph/nested-tasks.ts";
import type { GraphNode } from "../graph/node.ts";
import { isEffect, type Task } from "../graph/task.ts";
import { errorPolicy } from "../graph/task-options.ts";
import { isRule, type Trigger } from "../graph/trigger.ts";
import type { Decision, Step } from "./step.ts";

export const staged = (why: string): Decision<"staged"> => ({ take: "staged", why });

/** The first reason that holds. */
const firstOf = (reasons: Record<string, unknown>): string | undefined =>
  Object.keys(reasons).find((reason) => reasons[reason]);

/** A rule that fails the run can be checked in the same scan as the rows are used. Other triggers need them staged. */
export const checksInPassing = (trigger: Trigger): boolean =>
  trigger.kind === "validator" &&
  trigger.wait &&
  !trigger.skips &&
  trigger.payload === undefined &&
  isRule(trigger.rule);

const handlesErrors = ({ options }: Task<unknown>): boolean => (options.onError ?? "fail") !== "fail";

const mayRepeatOrSkip = (task: Task<unknown>): boolean =>
  task.options.retries !== undefined || task.options.timeout !== undefined || handlesErrors(task);

/** The function whose items an `each` takes. */
export const producerOf = ({ task: { spec }, needs }: GraphNode): GraphNode | undefined =>
  spec.kind === "each"
    ? needs.find(({ task }) => task === spec.input && (task.spec.kind === "each" || task.spec.kind === "run"))
    : undefined;

/** A live consumer holds its producer back, so nothing else that it waits for (`held`) may be held back in turn. */
export function chooseItems({ task }: GraphNode, producer: GraphNode, held?: GraphNode): Step["items"] {
  const { spec, options } = producer.task;
  const { name } = producer;
  const waitsFor = [...sideInputs(task), ...(task.options.after ?? [])];
  const why = firstOf({
    [`${name} checks its rows when it has them all`]:
      options.schema || options.triggers?.output?.some(({ wait }) => wait),
    [`${name} may take its items back`]:
      spec.kind === "run" ? mayRepeatOrSkip(producer.task) : errorPolicy(options).skips && isEffect(producer.task),
    "an effect starts only once its input is complete": isEffect(task),
    "its triggers see the whole input": task.options.triggers?.input?.length,
    [`it also waits for the end of ${name}`]: waitsFor.includes(producer.task),
    [`it waits for ${held?.name}, which a stream could hold back`]: held,
  });
  if (why) return staged(why);
  return {
    take: "live",
    why: `${name} need not end first`,
    when: `${name} gives its items one by one, and this task cannot tell them from staged ones`,
  };
}

export function choosePruning({ task }: GraphNode, streams: boolean): Step["prune"] {
  const why = firstOf({
    "its function takes batches": "batch" in task.spec && task.spec.batch,
    "a reject or a handler gets the whole row": handlesErrors(task),
    "an effect gets the whole row": isEffect(task),
    "live items are whole rows": streams,
  });
  const when = `its input has at least ${thresholds.prunedCells} cells, and its function provably ignores some columns`;
  return why ? { take: false, why } : { take: true, why: "only its function sees the rows", when };
}

/** Why a read must stage its rows itself, whoever takes them. */
const whyReadStages = (options: CopyOptions, source?: LocationUse): string | undefined =>
  firstOf({
    "it reads only what is new":
      (options.cursor ?? options.source?.cursor) !== undefined || source?.location.descriptor.capabilities.incremental,
    "it may set rows aside": errorPolicy(options).skips,
  });

export function chooseCopyRows({ task }: GraphNode, source?: LocationUse): Step["rows"] {
  const options = task.options as CopyOptions;
  const repeats = [options, options.source].some((side) => side?.retries || side?.timeout !== undefined);
  const why = repeats ? "its read and its write are tried apart" : whyReadStages(options, source);
  return why ? staged(why) : { take: "inline", why: "its write is their one consumer" };
}

/** `uses` gives a node's location, if that is known. */
export function chooseRows(
  node: GraphNode,
  dependents: readonly GraphNode[],
  uses: (node: GraphNode) => LocationUse | undefined,
): Step["rows"] {
  const { task } = node;
  const [consumer] = dependents;
  if (!consumer || dependents.length > 1) return staged(`${dependents.length} tasks wait for it`);
  const { spec, options } = consumer.task;
  const scanned =
    spec.kind === "sql" ? spec.values : spec.kind === "convert" || spec.kind === "write" ? [spec.input] : [];
  const triggers = [...(task.options.triggers?.output ?? []), ...(options.triggers?.input ?? [])];
  const source = uses(node);
  const why =
    (task.spec.kind === "read" ? whyReadStages(task.options, source) : undefined) ??
    firstOf({
      "it may be tried again or skipped": mayRepeatOrSkip(task),
      [`${consumer.name} does not scan it`]: !scanned.includes(task),
      [`${consumer.name} may be tried again or skipped`]: mayRepeatOrSkip(consumer.task),
      [`${consumer.name} uses it twice`]:
        [...inputsOf(consumer.task), ...(options.after ?? [])].filter((input) => input === task).length > 1,
      // The word can also be a name, or stand in a text. Staging those rows does no harm.
      "DuckDB runs a PIVOT as several statements": [task.spec, spec].some(
        (query) => query.kind === "sql" && /\bpivot/i.test(query.strings.join(" ")),
      ),
      // A query's own filter would hide rows from a validator, so only a write checks them in passing.
      "a trigger looks at the rows": triggers.length > 0 && !(spec.kind === "write" && triggers.every(checksInPassing)),
      [`${consumer.name} changes the place that it reads`]:
        source && source.location.address === uses(consumer)?.location.address,
    });
  if (why) return staged(why);
  const when = spec.kind === "sql" ? "the query scans every row, or the rows have nothing to prove" : undefined;
  return { take: "inline", why: `${consumer.name} is its one consumer`, ...(when && { when }) };
}

/** For a write or a copy, given the step that reads its rows. A side is undefined if its location is computed. */
export function chooseBulk({ task }: GraphNode, read: Step, source?: LocationUse, target?: LocationUse): Step["bulk"] {
  const none = (why: string): Step["bulk"] => ({ take: "none", why });
  if (read.rows?.take !== "inline") return none("its rows are staged");
  if (target && !isDatabase(target.location)) return none("its target is not a database");
  if (!source || !target) return { take: "any", why: "a location is computed", when: "both sides allow one" };
  if (isDatabase(source.location)) {
    const why = firstOf({
      "it reads a query": source.options.query !== undefined,
      "a schema applies to the rows": task.options.schema ?? source.options.schema,
    });
    return why ? none(why) : { take: "direct", why: "both sides are databases", when: "the columns' types allow it" };
  }
  const format = source.location.descriptor.capabilities.holds === "files" && (formatOf(source) ?? "csv");
  const { title, capabilities } = target.location.descriptor;
  return (format === "csv" || format === "tsv") && capabilities.bulkFormats?.includes("csv")
    ? { take: "file", why: `${title} loads CSV`, when: "it is one file, and no value needs converting" }
    : none(`${title} cannot load the source as it is`);
}
