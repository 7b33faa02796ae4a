import { parseLocation } from "../connectors/location.ts";
import { quoteName } from "../staging/quote.ts";
import type { Staging } from "../staging/staging.ts";
import type { Table } from "../staging/table.ts";
import { textOf } from "../staging/text.ts";
import { valueKind } from "../staging/types.ts";

// Masking anything shorter would garble ordinary words, and so give the secret away.
const SHORTEST = 4;
const MOST = 2000;

const secrets = new Set<string>();
let pattern: RegExp | undefined;

/** Keeps a secret out of everything that this process shows or stores. Text inside arrays and objects counts too. */
export function conceal(secret: unknown): void {
  if (typeof secret === "number" || typeof secret === "bigint" || secret instanceof URL) conceal(String(secret));
  else if (typeof secret === "object" && secret !== null && !ArrayBuffer.isView(secret))
    Object.values(secret).forEach(conceal);
  if (typeof secret !== "string" || secret.length < SHORTEST || secrets.has(secret)) return;
  for (const form of [secret, encodeURIComponent(secret.toWellFormed()), JSON.stringify(secret).slice(1, -1)])
    secrets.add(form);
  // A process that logs in on every tick would otherwise keep every token that it ever had.
  for (const oldest of secrets) if (secrets.size > MOST) secrets.delete(oldest);
  pattern = undefined;
  concealCredentials(secret);
}

/** Conceals the credentials in a value, if it is a URL that has any. */
export function concealCredentials(value: unknown): void {
  try {
    if (/^[a-z:]+:\/\//i.test(String(value))) parseLocation(value).secrets.forEach(conceal);
  } catch {
    // Not a location.
  }
}

export function mask(text: string): string {
  if (secrets.size === 0) return text;
  pattern ??= new RegExp(
    [...secrets]
      .sort((a, b) => b.length - a.length)
      .map((secret) => RegExp.escape(secret))
      .join("|"),
    "g",
  );
  return text.replace(pattern, "***");
}

/** The fields of events that name things, which views rely on and which hold no data. */
const names = new Set(["type", "task", "tasks", "status", "code", "kind", "site", "pipeline"]);

/** A copy of plain data with its secrets masked. */
export function masked<T>(data: T, spared: ReadonlySet<string> = names): T {
  if (secrets.size === 0) return data;
  if (typeof data === "string") return mask(data) as T;
  if (Array.isArray(data)) return data.map((item) => masked(item, spared)) as T;
  if (typeof data !== "object" || data?.constructor !== Object) return data;
  const entries = Object.entries(data).map(([key, value]) => [
    key,
    spared.has(key) ? value : masked(value, key === "samples" ? new Set() : spared),
  ]);
  return Object.fromEntries(entries) as T;
}

/** Whether any text in the table holds a secret. */
export async function tableHoldsSecret(staging: Staging, { columns, sql }: Table): Promise<boolean> {
  const texts = columns
    .filter(({ type }) => !["number", "boolean"].includes(valueKind(type)))
    .map(({ name, type }) => textOf(quoteName(name), type));
  const tests = [...secrets].map((secret) => `contains(text, ${staging.bind(secret)})`);
  if (texts.length === 0 || tests.length === 0) return false;
  return (
    (
      await staging.texts(
        `select 'found' from (select concat_ws(chr(0), ${texts.join(", ")}) as text from (${sql})) where ${tests.join(" or ")} limit 1`,
      )
    ).length > 0
  );
}

export function holdsSecret(bytes: Buffer): boolean {
  return [...secrets].some(
    (secret) => bytes.includes(secret) || bytes.includes(secret, 0, "utf16le") || bytes.includes(secret, 0, "latin1"),
  );
}
