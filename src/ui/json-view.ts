import { reportOf } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import { masked } from "../runtime/secrets/secrets.ts";
import type { View } from "./view.ts";
import { visibleJson } from "./visible.ts";

/** Each event as a line of JSON, with the number of its run. */
export function jsonView(write: (text: string) => void): View {
  const print = (event: object): void => write(`${visibleJson(stringifyJson(event))}\n`);
  let runs = 0;
  return {
    follow() {
      const run = ++runs;
      return (event) => print({ ...event, run });
    },
    schedules: (schedules) => print({ type: "schedules", schedules, at: Date.now() }),
    problem: (error) => print({ type: "problem", error: masked(reportOf(error)), at: Date.now() }),
    close: async () => {},
  };
}
