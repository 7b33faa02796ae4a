import { jsonView } from "./json-view.ts";
import { paintFor } from "./paint.ts";
import { plainView } from "./plain-view.ts";
import type { View, ViewOptions } from "./view.ts";

/** Opens the view that suits standard error. Close it in a `finally`: that shows the run's error, so print none. */
export async function openView(options: ViewOptions): Promise<View> {
  const write = process.stderr.write.bind(process.stderr);
  if (options.json) return jsonView(write);
  const print = (lines: readonly string[]): void => {
    if (lines.length > 0) write(`${lines.join("\n")}\n`);
  };
  return plainView(options, { paint: paintFor(process.stderr), keep: print, progress: print });
}
