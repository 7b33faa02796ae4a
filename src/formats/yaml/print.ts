import { type ScalarTag, stringify, type Tags } from "yaml";
import { Decimal } from "../../common/decimal.ts";
import { keyOrderOf, orderedKeys } from "../../common/key-order.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";

const decimalTag: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  identify: (value) => value instanceof Decimal,
  resolve: (text) => text,
  stringify: ({ value }) => String(value),
};

// Text such as `NO` and `2024-01-05` is quoted, since the many readers of YAML 1.1 would take it for something else.
const settings = {
  compat: "yaml-1.1",
  customTags: (tags: Tags): Tags => [decimalTag, ...tags, "binary"],
  aliasDuplicateObjects: false,
  lineWidth: 0,
  blockQuote: false,
  doubleQuotedAsJSON: true,
} as const;

function inKeyOrder(_key: unknown, value: unknown): unknown {
  const isOrdered = isPlainObject(value) && keyOrderOf(value);
  return isOrdered ? new Map(orderedKeys(value).map((key) => [key, value[key]])) : value;
}

export const toYaml = (value: unknown, sortMapEntries = false): string =>
  stringify(value, inKeyOrder, { ...settings, sortMapEntries });

/** A document for each row. A row that is a list is wrapped in one, or it would be read back as rows. */
export const toYamlDocuments = (rows: readonly unknown[]): string =>
  rows.map((row) => `---\n${toYaml(Array.isArray(row) ? [row] : row)}`).join("");

/** A value on one line, in a form that is safe inside brackets and braces too. */
export function toFlowYaml(value: unknown): string {
  const flow = { ...settings, collectionStyle: "flow", flowCollectionPadding: false, singleQuote: false } as const;
  const print = (defaultStringType: "PLAIN" | "QUOTE_DOUBLE"): string =>
    stringify([value], inKeyOrder, { ...flow, defaultStringType })
      .trim()
      .slice(1, -1);
  // Only in double quotes is a line break written on one line.
  const plain = print("PLAIN");
  return (plain.includes("\n") ? print("QUOTE_DOUBLE").replace(/\n\s*/g, " ") : plain).trim();
}
