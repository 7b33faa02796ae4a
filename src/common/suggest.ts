import { closest, distance } from "fastest-levenshtein";
import { shortList } from "./wording.ts";

/** A hint for a name that is not among `known`: the near miss if there is one, or else the choices. */
export function suggest(name: string, known: readonly string[]): string | undefined {
  if (known.length === 0) return undefined;
  const near = known.find((other) => other.toLowerCase() === name.toLowerCase()) ?? closest(name, known);
  if (distance(name.toLowerCase(), near.toLowerCase()) <= Math.max(2, name.length / 3))
    return `Did you mean "${near}"?`;
  return `Choose from ${shortList(known, 30)}.`;
}
