import { ExecutorError } from "../../runtime/executor.ts";
import type { Outcome } from "../transport/protocol.ts";

/** A task must start again, in one piece or on the coordinator. An effect cannot, so for one this is the failure. */
export class PlacementFallback extends ExecutorError {
  readonly to: "one worker" | "here";

  constructor(to: PlacementFallback["to"], why: string, hint: string) {
    super("usage", `the effect was stopped: ${why}`, { hint });
    this.to = to;
  }
}

export function lacking(helper: NonNullable<Outcome["lacks"]>): PlacementFallback {
  return new PlacementFallback(
    helper === "state" ? "one worker" : "here",
    `it uses ctx.${helper} through another function`,
    `Write ctx.${helper} in the task's own function, so that Kirke knows before it starts.`,
  );
}
