import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";
import type { OptionNames } from "../graph/io-options.ts";
import type { Format } from "./contract.ts";

export interface FormatEntry {
  name: string;
  extensions: readonly string[];
  /** The first is the one to send. */
  mimeTypes: readonly string[];
  binary?: boolean;
  /** It holds rows and nothing else, so `{ name: rows }` is not a document to it. */
  tabular?: boolean;
  /** The options that it takes, wherever the file lies. */
  options: OptionNames;
  load(): Promise<Format>;
}

const grid = ["header", "skipLines", "nulls", "keepEmptyRows", "padRows"] as const;
const delimited: OptionNames = {
  read: [...grid, "encoding", "delimiter", "decimal", "quote", "escape", "dateFormat", "inferTypes"],
  write: ["header", "encoding", "delimiter", "decimal", "spreadsheet", "lineEnding"],
};
const document: OptionNames = { read: ["encoding", "rows"], write: ["encoding"] };
const text: OptionNames = { read: ["encoding"], write: ["encoding", "lineEnding"] };

export const formats: readonly FormatEntry[] = [
  {
    name: "csv",
    tabular: true,
    extensions: ["csv", "psv"],
    mimeTypes: ["text/csv", "application/csv"],
    options: delimited,
    load: async () => (await import("./csv/csv.ts")).delimited(","),
  },
  {
    name: "tsv",
    tabular: true,
    extensions: ["tsv", "tab"],
    mimeTypes: ["text/tab-separated-values"],
    options: delimited,
    load: async () => (await import("./csv/csv.ts")).delimited("\t"),
  },
  {
    name: "json",
    extensions: ["json"],
    mimeTypes: ["application/json", "text/json"],
    options: document,
    load: async () => (await import("./json/json.ts")).json,
  },
  {
    name: "jsonl",
    extensions: ["jsonl", "ndjson"],
    mimeTypes: ["application/x-ndjson", "application/ndjson", "application/jsonl", "application/jsonlines"],
    options: { read: document.read, write: text.write },
    load: async () => (await import("./json/json.ts")).jsonLines,
  },
  {
    name: "geojson",
    extensions: ["geojson"],
    mimeTypes: ["application/geo+json"],
    options: document,
    load: async () => (await import("./json/json.ts")).geoJson,
  },
  {
    name: "yaml",
    extensions: ["yaml", "yml"],
    mimeTypes: ["application/yaml", "application/x-yaml", "text/yaml"],
    options: document,
    load: async () => (await import("./yaml/yaml.ts")).yaml,
  },
  {
    name: "parquet",
    tabular: true,
    extensions: ["parquet", "pq"],
    mimeTypes: ["application/vnd.apache.parquet", "application/x-parquet"],
    binary: true,
    options: { read: [], write: [] },
    load: async () => (await import("./parquet/parquet.ts")).parquet,
  },
  {
    name: "xlsx",
    tabular: true,
    extensions: ["xlsx", "xlsm"],
    mimeTypes: ["application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"],
    binary: true,
    options: { read: [...grid, "sheet"], write: ["header", "sheet"] },
    load: async () => (await import("./xlsx/xlsx.ts")).xlsx,
  },
  {
    name: "text",
    extensions: ["txt", "text", "md", "html", "htm", "xml", "svg", "sql", "log"],
    mimeTypes: ["text/plain", "text/html", "text/markdown", "text/xml", "application/xml"],
    options: text,
    load: async () => (await import("./plain.ts")).text,
  },
  {
    name: "lines",
    extensions: [],
    mimeTypes: ["text/plain"],
    options: text,
    load: async () => (await import("./plain.ts")).lines,
  },
  {
    name: "bytes",
    extensions: ["bin", "png", "jpg", "jpeg", "gif", "webp", "pdf", "zip"],
    mimeTypes: ["application/octet-stream"],
    binary: true,
    // A task's string is written in an encoding whatever the file is called.
    options: { read: [], write: ["encoding"] },
    load: async () => (await import("./plain.ts")).bytes,
  },
];

export interface FormatClues {
  /** A format's name or one of its extensions. It wins over the rest, and an unknown one is an error. */
  format?: string;
  /** A path or a URL. */
  label?: string;
  /** A Content-Type, with or without its parameters. It counts only if the label says nothing. */
  mimeType?: string;
}

const pathOf = (label: string): string => (/^(https?):\/\//i.test(label) ? label.replace(/[?#].*/s, "") : label);
const withExtension = (extension = ""): FormatEntry | undefined =>
  formats.find(({ name, extensions }) => name === extension || extensions.includes(extension));

/** Whether a format is read as one value, and not as rows. */
export const isWhole = ({ name }: FormatEntry): boolean => name === "text" || name === "bytes";

/** Whether what is written under this name is to be gzipped. */
export const wantsGzip = ({ format = "", label = "" }: FormatClues): boolean =>
  [format, pathOf(label)].some((name) => /\.gz$/i.test(name));

export function findFormat({ format, label = "", mimeType = "" }: FormatClues): FormatEntry | undefined {
  if (format !== undefined) {
    const name = String(format).toLowerCase();
    const named = withExtension(name.replace(/^\.|\.gz$/g, ""));
    if (named) return named;
    const names = formats.map((entry) => entry.name);
    throw new KirkeError("usage", `"${format}" is not a format`, { hint: suggest(name, names) });
  }
  const type = mimeType.split(";")[0]!.trim().toLowerCase();
  return (
    withExtension(/\.(?!gz$)(\w+)(?:\.gz)?$/.exec(pathOf(label).toLowerCase())?.[1]) ??
    formats.find(({ mimeTypes }) => mimeTypes.includes(type)) ??
    (type.endsWith("+json") ? withExtension("json") : undefined)
  );
}

/** The format of a file that is read or written with these options. */
export function formatFor(label: string, { format, delimiter }: { format?: string; delimiter?: string }): FormatEntry {
  const found = findFormat({ format, label });
  if (format === undefined && delimiter !== undefined && (!found || found.name === "text")) return formats[0]!;
  if (found) return found;
  const hint = /\.(xls|xlsb|ods|numbers)$/i.test(label)
    ? "Save it as .xlsx or .csv."
    : `Set \`format\` (--format) to one of ${formats.map(({ name }) => name).join(", ")}.`;
  throw new KirkeError("usage", `cannot tell the format of ${label} from its name`, { hint });
}
