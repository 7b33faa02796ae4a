import type { Staging } from "../../staging/staging.ts";

/** A node of the plan that DuckDB's EXPLAIN gives. */
interface Operator {
  name: string;
  children: Operator[];
  extra_info: { "Join Type"?: string };
}

const TAKES_ALL = /^(PROJECTION|FILTER|UNNEST|UNION|ORDER_BY|TOP_N|\w*(GROUP_BY|AGGREGATE|WINDOW))$/;

/** A hash join takes all of its second input. If that is empty, only these kinds of join go on with the first. */
const takesAll = ({ name, extra_info }: Operator, input: number): boolean =>
  TAKES_ALL.test(name) ||
  (name === "HASH_JOIN" && (input === 1 || ["LEFT", "FULL", "MARK", "ANTI"].includes(extra_info["Join Type"]!)));

/** For each scan of a file, whether it runs to its end. */
const fileScans = (operator: Operator, whole: boolean): boolean[] =>
  /^READ_|^PARQUET_SCAN/.test(operator.name)
    ? [whole]
    : operator.children.flatMap((child, input) => fileScans(child, whole && takesAll(operator, input)));

/**
 * Whether DuckDB's own plan of a query has at least `files` scans of files, and runs each to its end. Only a scan
 * proves guessed types, and a limit, a join or a filter that is never true can cut one short or leave it out.
 */
export async function scansEveryRow(staging: Staging, sql: string, files: number): Promise<boolean> {
  const [row] = await staging.texts(`explain (format json) ${sql}`);
  const scans = fileScans(JSON.parse(row![1]!)[0], true);
  return scans.length >= files && !scans.includes(false);
}
