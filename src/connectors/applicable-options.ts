import { KirkeError } from "../common/error.ts";
import { type FormatEntry, findFormat, formats } from "../formats/catalog.ts";
import type { CopyOptions, OptionNames } from "../graph/io-options.ts";
import type { Location } from "./location.ts";
import { descriptors } from "./registry.ts";

/** What a task does with a location. */
export interface LocationUse {
  location: Location;
  use: "read" | "write" | "execute";
  options: CopyOptions;
  /** The formats that a read has found there. Without them, the name and the options tell. */
  formats?: readonly string[];
}

/** Each connector and each format, with the options that it takes. */
const takers = [...descriptors, ...formats.map(({ name, options }) => ({ title: name, options }))];

/** The options that only some connectors or formats take. Any other applies everywhere. */
export const specificOptions: ReadonlySet<string> = new Set(
  takers.flatMap(({ options }) => Object.values(options).flat()),
);

/** Options that choose the rows or the columns of a result, which would be another result without them. */
const essential = ["query", "params", "metadata", "returning"];

/** Options that any task takes, and that only set its pace. */
const pacing = ["rate", "concurrency"];

const holdsFiles = ({ descriptor }: Location): boolean => descriptor.capabilities.holds === "files";

/** The format that a location's name and options give. Undefined if only its server or its files can tell. */
export function formatOf(one: LocationUse): string | undefined {
  const { location, use, options } = one;
  if (!holdsFiles(location)) return undefined;
  const { label, address, descriptor } = location;
  const named = findFormat({ format: options.format, label });
  const isStream = address === "-";
  const vague = options.format === undefined && (named ? named.name === "text" : use === "write" || isStream);
  const usual =
    vague && options.delimiter !== undefined
      ? "csv"
      : (named?.name ?? (use === "write" && isStream ? "jsonl" : undefined));
  return descriptor.formatOf ? descriptor.formatOf(one, named, usual) : usual;
}

const takes = ({ options }: { options: OptionNames }, name: string, use: LocationUse["use"]): boolean =>
  (options[use] ?? options.write).some((other) => other === name);

function formatsOf(one: LocationUse): readonly FormatEntry[] {
  if (!holdsFiles(one.location)) return [];
  const format = formatOf(one);
  return formats.filter(({ name }) => one.formats?.includes(name) ?? (!format || name === format));
}

/** Whether an option has, or may turn out to have, a use there. */
export function applies(name: string, one: LocationUse): boolean {
  return (
    !specificOptions.has(name) ||
    [one.location.descriptor, ...formatsOf(one)].some((taker) => takes(taker, name, one.use))
  );
}

/**
 * The options that apply to a location. Any other is an error, or is left out with a notice if it only sets the pace.
 * So is one that describes another kind of place, where the options were written for `several`.
 */
export function applicableOptions(one: LocationUse, notice: (message: string) => void, several = false): CopyOptions {
  const { location, use, options } = one;
  if (location.readOnly && use !== "read")
    throw new KirkeError("usage", `cannot change ${location.label}: its settings make it read-only`);
  const { modes } = location.descriptor;
  if (use === "write" && options.mode !== undefined && !modes.includes(options.mode))
    throw new KirkeError("usage", `cannot ${options.mode} ${location.label}: it has no such mode`, {
      hint: `Use ${modes.join(" or ")}.`,
    });
  const entries = Object.entries(options).filter(([name, value]) => {
    if (value === undefined || applies(name, one)) return true;
    const format = formats.some((entry) => takes(entry, name, use)) && (one.formats?.join(", ") || formatOf(one));
    const label = location.address === "-" ? `standard ${use === "read" ? "input" : "output"}` : location.label;
    const action = { read: "a read of", write: "a write to", execute: "SQL in" }[use];
    const message = `"${name}" does not apply to ${action} ${label}${format ? ` as ${format}` : ""}`;
    if (several ? essential.includes(name) : !pacing.includes(name)) {
      const titles = takers.flatMap((taker) => (takes(taker, name, use) ? taker.title : []));
      const hint = `It is for ${new Intl.ListFormat("en-GB").format(titles)}.`;
      throw new KirkeError("usage", message, { hint });
    }
    notice(`${message}, and is left out`);
    return false;
  });
  return Object.fromEntries(entries);
}
