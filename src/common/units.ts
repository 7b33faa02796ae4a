import { KirkeError } from "./error.ts";

/** Milliseconds, or text such as `"250ms"`, `"30s"`, `"1.5h"` or `"7d"`. */
export type Duration = number | string;

const millisecondsIn: Record<string, number> = { ms: 1, s: 1e3, m: 6e4, min: 6e4, h: 36e5, d: 864e5, w: 6048e5 };

/** The milliseconds in a duration, or undefined if it is not one. */
export function tryDuration(duration: Duration): number | undefined {
  if (typeof duration === "number") return duration >= 0 ? duration : undefined;
  const match = /^(\d+(?:\.\d+)?) ?(ms|s|min|m|h|d|w)$/.exec(duration);
  return match ? Number(match[1]) * millisecondsIn[match[2]!]! : undefined;
}

export function parseDuration(duration: Duration, option: string): number {
  const milliseconds = tryDuration(duration);
  if (milliseconds !== undefined) return milliseconds;
  throw new KirkeError("usage", `${option} is not a duration: ${JSON.stringify(duration)}`, {
    hint: 'Write a number and a unit, such as "500ms", "30s", "5m", "2h" or "7d".',
  });
}

/** The milliseconds between two calls at a rate such as `"10/s"` or `"100/5m"`. */
export function parseRate(rate: string): number {
  const match = /^(\d+(?:\.\d+)?) ?\/ ?(\d*)([a-z]+)$/.exec(rate);
  const period = match ? tryDuration(`${match[2] || 1}${match[3]}`) : undefined;
  if (match && period && Number(match[1]) > 0) return period / Number(match[1]);
  throw new KirkeError("usage", `rate is not a rate: ${JSON.stringify(rate)}`, {
    hint: 'Write calls per period, such as "10/s" or "100/m".',
  });
}
