import { patternOf, secretsOf } from "../../common/secrets.ts";

// What must be stored exactly, and holds a secret, gets a marker in the secret's place: a salt and a slow hash.
// Only a process that knows the secret can put it back.

const MARKER = /\*\*\*#([\da-f]{8})[\da-f]{16}/g;
/** A string or a number in JSON. */
const LITERAL = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** Follows a marker that stands for a number. */
const NUMBER = "#number";

const crypto = (): typeof import("node:crypto") => process.getBuiltinModule("node:crypto");
const made = new Map<string, string>();
let ownSalt: string | undefined;

export function markerOf(secret: string, salt?: string): string {
  ownSalt ??= crypto().randomBytes(4).toString("hex");
  const key = (salt ?? ownSalt) + secret;
  if (made.size > 10_000) made.clear();
  if (!made.has(key)) {
    const hash = crypto().pbkdf2Sync(secret, salt ?? ownSalt, 5000, 8, "sha256");
    made.set(key, `***#${salt ?? ownSalt}${hash.toString("hex")}`);
  }
  return made.get(key)!;
}

/** Undefined if this process does not know the secret. */
export function secretFor(marker: string): string | undefined {
  const salt = marker.slice(4, 12);
  return secretsOf("declared", "short", "used").find((secret) => markerOf(secret, salt) === marker);
}

export const isSealed = (text: string): boolean => text.search(MARKER) >= 0;

/** JSON with a marker for each of these secrets. */
export function sealJson(json: string, secrets: readonly string[]): string {
  const pattern = patternOf(secrets);
  if (!pattern || json.search(pattern) < 0) return json;
  const either = new RegExp(`${MARKER.source}|${pattern.source}`, "g");
  return json.replace(LITERAL, (literal) => {
    if (literal.search(pattern) < 0) return literal;
    if (literal[0] !== '"') return secrets.includes(literal) ? `"${markerOf(literal)}${NUMBER}"` : literal;
    const text: string = JSON.parse(literal);
    return JSON.stringify(text.replace(either, (found, salt) => (salt ? found : markerOf(found))));
  });
}

/** The reverse of `sealJson`. The marker of an unknown secret stays. */
export function unsealJson(json: string): string {
  const numbers = new RegExp(`"(${MARKER.source})${NUMBER}"`, "g");
  return json
    .replace(numbers, (literal, marker) => secretFor(marker) ?? literal)
    .replace(MARKER, (marker) => JSON.stringify(secretFor(marker) ?? marker).slice(1, -1));
}
