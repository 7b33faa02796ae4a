import { stringifyJson } from "../common/json.ts";
import { counted, formatCount } from "../common/wording.ts";
import type { Written } from "../connectors/connector.ts";
import type { Preview } from "../formats/contract.ts";
import type { Paint } from "./paint.ts";
import { clipped, visible, visibleLines } from "./visible.ts";

const changes = [
  ["inserted", "+", "green"],
  ["updated", "~", "yellow"],
  ["deleted", "-", "red"],
] as const;

function changeCounts(written: Written, dryRun: boolean): string {
  const { rows, inserted, updated, deleted, duplicates } = written;
  if (!dryRun && inserted === rows && !updated && !deleted && !duplicates) return "";
  const counts = changes.flatMap(([name]) => (written[name] ? [`${formatCount(written[name])} ${name}`] : []));
  if (duplicates) counts.push(`${formatCount(duplicates)} overridden by a later row with the same key`);
  if (counts.length === 0 && rows > 0 && inserted === 0 && updated === 0) counts.push("no change");
  return counts.length > 0 ? ` (${counts.join(", ")})` : "";
}

function previewLines({ statements, samples }: Preview, paint: Paint): string[] {
  return [
    ...statements.flatMap((statement) => visibleLines(statement.trim())).map((line) => paint("cyan", line)),
    ...changes.flatMap(([name, sign, tone]) =>
      (samples[name] ?? []).map((row) => `${paint(tone, sign)} ${clipped(visible(stringifyJson(row)), 240)}`),
    ),
  ];
}

/** What was done to one target. For a dry run: what would be, with the statements and samples of the rows. */
export function writtenLines(written: Written, dryRun: boolean, paint: Paint): string[] {
  const target = written.target === "-" ? "standard output" : visible(written.target);
  const rows = paint("bold", counted(written.rows, "row"));
  return [
    `${dryRun ? "Would write" : "Wrote"} ${rows} to ${target}${changeCounts(written, dryRun)}`,
    ...(written.preview ? previewLines(written.preview, paint).map((line) => `  ${line}`) : []),
  ];
}
