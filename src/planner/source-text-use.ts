import { formatOf } from "../connectors/applicable-options.ts";
import { isDatabase } from "../connectors/location.ts";
import { parseLocation } from "../connectors/parse-location.ts";
import type { CopyOptions } from "../graph/io-options.ts";
import type { GraphNode } from "../graph/node.ts";
import { consumersOf } from "../graph/node.ts";
import type { SourceTextUse } from "../staging/source-text.ts";

const ALL = { spellings: true, record: true };
const NONE = { spellings: false, record: false };

const either = (uses: readonly SourceTextUse[]): SourceTextUse => ({
  spellings: uses.some(({ spellings }) => spellings),
  record: uses.some(({ record }) => record),
});

/** What a write to this location can use. A merge matches a key by its spelling in any format. */
function useInTarget(given: unknown, options: CopyOptions): SourceTextUse {
  if (typeof given !== "string" || options.format !== undefined || options.target) return ALL;
  const location = parseLocation(given);
  if (isDatabase(location)) return { spellings: true, record: false };
  const format = formatOf({ location, use: "write", options: {} }) ?? "";
  if (["csv", "tsv"].includes(format)) return { spellings: true, record: false };
  if (!["parquet", "json", "jsonl"].includes(format)) return ALL;
  return { spellings: options.key !== undefined, record: format !== "parquet" };
}

function useBy(node: GraphNode): SourceTextUse {
  const { spec, options } = node.task;
  if (options.triggers) return ALL;
  if (spec.kind === "sql") return NONE;
  if (spec.kind === "write") return useInTarget(spec.location, options);
  return ["each", "convert", "concat"].includes(spec.kind) ? sourceTextUse(node) : ALL;
}

/** The source text that a task's rows must keep, since some target may use it. In doubt that is all of it. */
export function sourceTextUse(node: GraphNode): SourceTextUse {
  const { spec, options } = node.task;
  const consumers = consumersOf(node);
  if (spec.kind === "copy" && !options.triggers) return useInTarget(spec.to, options);
  return consumers.length === 0 || options.triggers ? ALL : either(consumers.map(useBy));
}
