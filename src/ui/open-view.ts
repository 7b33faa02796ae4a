import { logFromUserCode } from "../runtime/tasks/task-log.ts";
import { jsonView } from "./json-view.ts";
import { paintFor } from "./paint.ts";
import { plainView } from "./plain-view.ts";
import { asMessage, tapWrites } from "./tap-writes.ts";
import type { View, ViewOptions } from "./view.ts";

function canDraw(): boolean {
  const { TERM, CI, KIRKE_PLAIN } = process.env;
  const isSet = (value = ""): boolean => !["", "0", "false"].includes(value);
  return process.stderr.isTTY && TERM !== "dumb" && !isSet(CI) && !isSet(KIRKE_PLAIN);
}

/** Opens the view that suits standard error. Close it in a `finally`: that shows the run's error, so print none. */
export async function openView(options: ViewOptions): Promise<View> {
  const write = process.stderr.write.bind(process.stderr);
  const paint = paintFor(process.stderr);
  const print = (lines: readonly string[]): void => {
    if (lines.length > 0) write(`${lines.join("\n")}\n`);
  };
  if (!options.json && canDraw()) return (await import("./tui/tui-view.ts")).tuiView(options, paint, print);

  const view = options.json ? jsonView(write) : plainView(options, { paint, keep: print, progress: print });
  const untap = tapWrites(process.stderr, (text) => {
    const message = asMessage(text());
    return message === "" || logFromUserCode(message);
  });
  return {
    ...view,
    close() {
      untap();
      return view.close();
    },
  };
}
