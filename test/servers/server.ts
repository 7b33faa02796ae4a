import { describe, test } from "vitest";

export { findProgram, freePort } from "./programs.ts";

/**
 * A suite that needs something installed. `needs` maps what to install to whether it is there. Without it the suite is
 * reported as skipped, and under CI it fails.
 */
export function describeWith(needs, name, suite) {
  const missing = Object.keys(needs).filter((need) => !needs[need]);
  if (missing.length === 0) return describe(name, suite);
  const title = `${name} (needs ${missing.join(", ")})`;
  if (!process.env.CI) return test.skip(title, () => {});
  return test(title, () => {
    throw new Error(`CI needs ${missing.join(", ")}`);
  });
}
