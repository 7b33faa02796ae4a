import { KirkeError } from "../common/error.ts";
import { parseJson } from "../common/json.ts";
import { copy } from "../graph/builtins.ts";
import type { CopyOptions } from "../graph/io-options.ts";
import type { ExitCode, RunFlags } from "./flags.ts";
import { runCommand } from "./run.ts";

export interface CopyFlags
  extends Pick<RunFlags, "dryRun" | "explain" | "concurrency" | "memory" | "json">,
    Omit<CopyOptions, "concurrency"> {
  exclude?: string[];
  fromFormat?: string;
  toFormat?: string;
  /** From `--option`, by dotted name. */
  option?: Record<string, string>;
}

function optionValue(name: string, text: string): unknown {
  if (/(^|\.)(username|password)$|(^|\.)headers\./.test(name)) return text;
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

function withOption(options: object, [key, ...rest]: readonly string[], value: unknown): object {
  const inner = Object.getOwnPropertyDescriptor(options, key!)?.value ?? {};
  if (rest.length > 0 && typeof inner !== "object") {
    throw new KirkeError("usage", `--option cannot set ${key}.${rest.join(".")}: ${key} already has a value`);
  }
  return { ...options, [key!]: rest.length === 0 ? value : withOption(inner, rest, value) };
}

/** Runs one `copy` task, in a pipeline that has no file and so leaves no state. */
export function copyCommand(from: string, to: string, flags: CopyFlags): Promise<ExitCode> {
  const { dryRun, explain, concurrency, memory, json, ...own } = flags;
  const { exclude = [], fromFormat, toFormat, option = {}, inferTypes, ...others } = own;
  // This one is true unless its `--no-` flag was given.
  let options: object = { ...others, ...(inferTypes ? {} : { inferTypes }) };
  for (const table of exclude) options = withOption(options, ["tables", table], false);
  if (fromFormat) options = withOption(options, ["source", "format"], fromFormat);
  if (toFormat) options = withOption(options, ["target", "format"], toFormat);
  for (const [name, text] of Object.entries(option))
    options = withOption(options, name.split("."), optionValue(name, text));
  const pipeline = { exports: { copy: copy(from, to, options) } };
  return runCommand(pipeline, { params: {}, dryRun, explain, concurrency, memory, json });
}
