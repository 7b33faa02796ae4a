import type { Location } from "../../connectors/location.ts";
import { parseLocation } from "../../connectors/parse-location.ts";
import type { Spec } from "../../graph/task.ts";
import { type CopySides, copySides } from "../../planner/copy-sides.ts";
import { type Job, resolved } from "../job.ts";
import { conceal } from "../secrets/secrets.ts";

interface Login {
  password?: unknown;
  bearer?: unknown;
}

export function concealLogin({ secrets }: Location, { password, bearer }: Login): void {
  conceal([secrets, password, bearer]);
}

/** Parses a location, and conceals its credentials before anything can print them. */
export function locate(given: unknown, options: Login = {}): Location {
  const location = parseLocation(given);
  concealLogin(location, options);
  return location;
}

/** The two sides of a job that is a copy, with their credentials concealed. */
export function locateCopy(job: Job): CopySides {
  const { from, to } = job.context.node.task.spec as Extract<Spec, { kind: "copy" }>;
  const sides = copySides(resolved(job, from), resolved(job, to), job.context.options);
  concealLogin(sides.from, sides.source);
  concealLogin(sides.to, sides.target);
  return sides;
}
