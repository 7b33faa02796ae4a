import type { Location } from "../../connectors/location.ts";
import { parseLocation } from "../../connectors/parse-location.ts";
import { conceal } from "../secrets/secrets.ts";

/** Parses a location, and conceals its credentials before anything can print them. */
export function locate(given: unknown, options: { password?: unknown; bearer?: unknown } = {}): Location {
  const location = parseLocation(given);
  conceal([location.secrets, options.password, options.bearer]);
  return location;
}
