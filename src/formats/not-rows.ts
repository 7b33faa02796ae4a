import { KirkeError } from "../common/error.ts";

/** What a whole value is, where its first characters tell. */
export function containerOf(value: string | Uint8Array): "xml" | "zip" | undefined {
  if (typeof value === "string")
    return /^\s*<(\?xml|!|[\w:.-]+[\s/>])/.test(value) && /> *\s*$/.test(value.slice(-200)) ? "xml" : undefined;
  return Buffer.from(value.subarray(0, 4)).toString("latin1") === "PK\x03\x04" ? "zip" : undefined;
}

const explanations = {
  xml: [
    "an XML or HTML document, which Kirke reads as one text and not as rows",
    "Parse it in a task that returns the rows, or export it as CSV or JSON.",
  ],
  zip: [
    "a zip archive, which Kirke reads as bytes and does not unpack",
    "Unpack it and read the files inside. If it is a workbook, set `format` (--format) to xlsx.",
  ],
  text: ["one whole text, not rows", "If it is a file of rows, set `format` (--format) to csv, jsonl or lines."],
  bytes: ["bytes, not rows", "If it is a file of rows, set `format` (--format) to its format."],
} as const;

/** The error for text or bytes on their way to a target that takes rows. */
export function notRows(target: string, value: string | Uint8Array): KirkeError {
  const [what, hint] = explanations[containerOf(value) ?? (typeof value === "string" ? "text" : "bytes")];
  return new KirkeError("usage", `cannot write "${target}": the source is ${what}`, { hint });
}
