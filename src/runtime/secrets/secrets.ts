import { addSecret, hasSecrets, isDistinctive, mask, type SecretKind } from "../../common/secrets.ts";
import { secretsIn } from "../../graph/credentials.ts";

export { holdsSecret, mask } from "../../common/secrets.ts";

function concealAs(kind: SecretKind, secret: unknown): void {
  if (typeof secret === "number" || typeof secret === "bigint" || secret instanceof URL)
    concealAs(kind, String(secret));
  else if (typeof secret === "object" && secret !== null && !ArrayBuffer.isView(secret))
    for (const member of Object.values(secret)) concealAs(kind, member);
  if (typeof secret === "string" && addSecret(secret, kind))
    for (const part of credentialsIn(secret)) addSecret(part, isDistinctive(part) ? kind : "used");
}

/** Keeps a secret out of everything that this process shows or stores. Text inside arrays and objects counts too. */
export const conceal = (secret: unknown): void => concealAs("used", secret);

/** As `conceal`, for a secret that belongs to the pipeline: a secret param, or a token that a task gave. */
export const declareSecret = (secret: unknown): void => concealAs("declared", secret);

/** The credentials in a value, if it is a location that has any. */
export const credentialsIn = (value: unknown): string[] =>
  value instanceof URL || (typeof value === "string" && !value.trim().includes("\n")) ? secretsIn(String(value)) : [];

export const concealCredentials = (value: unknown): void => conceal(credentialsIn(value));

/** The fields of events that name things, which views rely on and which hold no data. */
const names = new Set(["type", "task", "tasks", "status", "code", "kind", "site", "pipeline"]);

/** A copy of plain data with its secrets masked. */
export function masked<T>(data: T, spared: ReadonlySet<string> = names): T {
  if (!hasSecrets()) return data;
  if (typeof data === "string") return mask(data) as T;
  if (Array.isArray(data)) return data.map((item) => masked(item, spared)) as T;
  if (typeof data !== "object" || data?.constructor !== Object) return data;
  const entries = Object.entries(data).map(([key, value]) => [
    key,
    spared.has(key) ? value : masked(value, key === "samples" ? new Set() : spared),
  ]);
  return Object.fromEntries(entries) as T;
}
