import { formatOf } from "../connectors/applicable-options.ts";
import { isDatabase } from "../connectors/location.ts";
import type { CopyOptions } from "../graph/io-options.ts";
import { consumersOf, type GraphNode, reach } from "../graph/node.ts";
import type { SourceTextUse } from "../staging/source-text.ts";
import { usesOf } from "./location-uses.ts";

const ALL = { spellings: true, record: true };
const NONE = { spellings: false, record: false };

/** Whether the rows of a write or a copy may be only the new ones, so that it appends them. */
const mayBeIncremental = (node: GraphNode): boolean =>
  [...reach([node], ({ needs }) => needs)].some(({ task }) => {
    const { cursor, once, source } = task.options as CopyOptions;
    return (cursor ?? once ?? source?.cursor) !== undefined;
  });

/** What a write or a copy can use. A merge matches a key by its spelling, and Parquet's text columns take a cell's. */
function useInTarget(node: GraphNode): SourceTextUse {
  const { format: chosen, target: own, key, mode } = node.task.options as CopyOptions;
  const location = usesOf([node], new Map()).get(node)?.at(-1)?.location;
  if (!location || chosen !== undefined || own) return ALL;
  const format = formatOf({ location, use: "write", options: {} }) ?? "";
  if (isDatabase(location) || ["csv", "tsv"].includes(format)) return { spellings: true, record: false };
  if (!["parquet", "json", "jsonl"].includes(format)) return ALL;
  const appends = format === "parquet" && (mode === "append" || mayBeIncremental(node));
  return { spellings: key !== undefined || appends, record: format !== "parquet" };
}

/** The source text that the rows of a read or a copy must keep, since some target may use it. In doubt that is all. */
export function sourceTextUse(node: GraphNode): SourceTextUse {
  if (node.task.spec.kind === "copy" && !node.task.options.triggers) return useInTarget(node);
  const passesOn = (other: GraphNode): boolean =>
    other === node || ["each", "convert", "concat"].includes(other.task.spec.kind);
  const useBy = (other: GraphNode): SourceTextUse => {
    const { spec, options } = other.task;
    if (options.triggers) return ALL;
    if (passesOn(other)) return consumersOf(other).length > 0 ? NONE : ALL;
    return spec.kind === "sql" ? NONE : spec.kind === "write" ? useInTarget(other) : ALL;
  };
  const uses = [...reach([node], (other) => (passesOn(other) ? consumersOf(other) : []))].map(useBy);
  return { spellings: uses.some(({ spellings }) => spellings), record: uses.some(({ record }) => record) };
}
