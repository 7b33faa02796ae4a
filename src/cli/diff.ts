import { KirkeError } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import { orderedKeys } from "../common/key-order.ts";
import { counted, formatCount } from "../common/wording.ts";
import type { Comparison } from "../connectors/sql/diff/compare.ts";
import { type Diff, type DiffOptions, diff } from "../connectors/sql/diff/diff.ts";
import type { Row } from "../graph/context.ts";
import { mask } from "../runtime/secrets/secrets.ts";
import { withConnectorContext } from "../runtime/standalone-context.ts";
import { locate } from "../runtime/tasks/locate.ts";
import { clipped, visible, visibleJson } from "../ui/visible.ts";
import type { ExitCode } from "./flags.ts";
import { onInterrupt } from "./lifetime.ts";

const shown = (value: unknown): string => (value === null ? "NULL" : stringifyJson(value));

const rowText = (row: Row): string =>
  clipped(
    orderedKeys(row)
      .map((name) => `${name}=${clipped(shown(row[name]), 60)}`)
      .join(", "),
    300,
  );

/** Two long values, each cut down to the place where they part. */
function changeText({ a, b }: { a: unknown; b: unknown }): string {
  const texts = [shown(a), shown(b)] as const;
  let at = 0;
  while (at < texts[0].length && texts[0][at] === texts[1][at]) at++;
  return texts.map((text) => clipped(at > 60 ? `…${text.slice(at - 20).toWellFormed()}` : text, 80)).join(" → ");
}

function comparisonLines(comparison: Comparison, a: string, b: string): string[] {
  const { onlyInA, onlyInB, changed, columnsOnlyInA, columnsOnlyInB } = comparison;
  const section = (count: number, title: string, items: string[]): string[] =>
    count === 0
      ? []
      : [
          `  ${title}`,
          ...items.map((item) => `    ${item}`),
          ...(count > items.length ? [`    and ${formatCount(count - items.length)} more`] : []),
        ];
  const byColumn = Object.entries(changed.columns).map(([name, count]) => `${name} (${formatCount(count)})`);
  return [
    ...section(Math.sign(columnsOnlyInA.length), `columns only in ${a}`, [columnsOnlyInA.join(", ")]),
    ...section(Math.sign(columnsOnlyInB.length), `columns only in ${b}`, [columnsOnlyInB.join(", ")]),
    ...section(onlyInA.count, `${counted(onlyInA.count, "row")} only in ${a}`, onlyInA.rows.map(rowText)),
    ...section(onlyInB.count, `${counted(onlyInB.count, "row")} only in ${b}`, onlyInB.rows.map(rowText)),
    ...section(
      changed.count,
      `${counted(changed.count, "row")} changed, in ${byColumn.join(", ")}`,
      changed.rows.map(
        ({ key, columns }) =>
          `${rowText(key)}: ${Object.entries(columns)
            .map(([name, change]) => `${name} ${changeText(change)}`)
            .join("; ")}`,
      ),
    ),
    ...(!comparison.key && onlyInA.count > 0 && onlyInB.count > 0
      ? ["  Whole rows were compared. --key shows which columns changed."]
      : []),
  ];
}

function diffLines({ same, tables, tablesOnlyInA, tablesOnlyInB }: Diff, a: string, b: string): string[] {
  const equal = tables.filter((table) => table.same);
  const rows = equal.reduce((sum, table) => sum + table.rows.a, 0);
  const sizes = `${tables.length === 1 ? "" : `${counted(equal.length, "table")}, `}${counted(rows, "row")}`;
  if (same) return [`No differences: ${sizes}.`];
  return [
    ...tablesOnlyInA.map((name) => `${name}: only in ${a}`),
    ...tablesOnlyInB.map((name) => `${name}: only in ${b}`),
    ...tables.flatMap((table) => (table.same ? [] : [`${table.table}:`, ...comparisonLines(table, a, b)])),
    ...(equal.length > 0 ? [`The rest is the same: ${sizes}.`] : []),
  ];
}

/** Prints how two files, tables or databases differ. The exit code is 1 if they do. */
export async function diffCommand(
  first: unknown,
  second: unknown,
  flags: DiffOptions & { json?: boolean },
): Promise<ExitCode> {
  const [a, b] = [locate(first), locate(second)];
  const stop = new AbortController();
  using _signals = onInterrupt(() => stop.abort(new KirkeError("interrupted", "interrupted")));
  const notice = (message: string): void => void process.stderr.write(`${visible(mask(message))}\n`);
  const result = await withConnectorContext((io) => diff(a, b, flags, io), { signal: stop.signal, notice });
  const labels =
    a.label === b.label ? ([flags.table ?? "a", flags.toTable ?? "b"] as const) : ([a.label, b.label] as const);
  const lines = flags.json ? [visibleJson(stringifyJson(result))] : diffLines(result, ...labels).map(visible);
  process.stdout.write(`${lines.join("\n")}\n`);
  return result.same ? 0 : 1;
}
