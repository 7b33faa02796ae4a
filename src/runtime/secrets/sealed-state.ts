import { parseJson, stringifyJson } from "../../common/json.ts";
import { isDistinctive, secretsOf } from "../../common/secrets.ts";
import { isCredentialName } from "../../graph/credential-names.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import { isSealed, sealJson, unsealJson } from "./markers.ts";
import { conceal } from "./secrets.ts";
import { tokensIn } from "./tokens.ts";

/** `ctx.state` as JSON, with a marker in the place of each secret. */
export function sealState(state: Record<string, unknown>): string {
  conceal(tokensIn(state, isCredentialName));
  const secrets = [...secretsOf("declared", "short"), ...secretsOf("used").filter(isDistinctive)];
  return sealJson(stringifyJson(state), secrets);
}

function withoutMarkers(value: unknown, path: string, onMissing: (path: string) => void): unknown {
  const isKept = (key: string, member: unknown): boolean => {
    const missing = isSealed(key) || (typeof member === "string" && isSealed(member));
    if (missing) onMissing(Array.isArray(value) || isSealed(key) ? `a part of ${path}` : `${path}.${key}`);
    return !missing;
  };
  if (Array.isArray(value))
    return value.filter((item) => isKept("", item)).map((item) => withoutMarkers(item, path, onMissing));
  if (!isPlainObject(value)) return value;
  const entries = Object.entries(value).filter(([key, member]) => isKept(key, member));
  return Object.fromEntries(entries.map(([key, member]) => [key, withoutMarkers(member, `${path}.${key}`, onMissing)]));
}

/** A stored `ctx.state`, with the secrets that this process knows put back. A member that held another is left out. */
export function unsealState(json: string, notice: (message: string) => void): Record<string, unknown> {
  const text = unsealJson(json);
  const onMissing = (path: string): void =>
    notice(
      `${path} held a secret, which is never stored, so it starts unset (if it only marks a place in a feed, name it cursor)`,
    );
  const state = parseJson(text);
  return (isSealed(text) ? withoutMarkers(state, "ctx.state", onMissing) : state) as Record<string, unknown>;
}
