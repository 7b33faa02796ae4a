/** The texts that this process keeps out of what it shows and stores. */

// Masking anything shorter inside words would garble them, and so give the secret away.
const SHORTEST = 4;
/** A process that logs in on every tick, or signs each URL, would otherwise keep every token that it ever had. */
const MOST = 2000;

/**
 * - `declared`: a secret param, a credential that the pipeline spells out, or a token that a task gave.
 * - `fetched`: those declared tokens that a server gave, which may differ from run to run.
 * - `used`: a credential that went into a connection or a request. It may have come with the data.
 * - `suspect`: a word that a task fetched, which may be a token or only an id. It is masked in URLs alone.
 * - `short`: a secret param of three characters. It is masked where it is a whole word.
 */
export type SecretKind = "declared" | "fetched" | "used" | "suspect" | "short";

const known: Record<SecretKind, Set<string>> = {
  declared: new Set(),
  fetched: new Set(),
  used: new Set(),
  suspect: new Set(),
  short: new Set(),
};
const listeners = new Set<(secret: string) => void>();
let patterns: { anywhere?: RegExp; inUrls?: RegExp } | undefined;

/** False for a password such as `test` or `1234`, which data can hold by chance. */
export const isDistinctive = (text: string): boolean =>
  text.length >= SHORTEST && !/^([A-Z]?[a-z]{1,9}|\d{1,9})$/.test(text);

export const secretsOf = (...kinds: SecretKind[]): string[] => [...new Set(kinds.flatMap((kind) => [...known[kind]]))];

/** False if the text was known already, or is too short to be a secret. */
export function addSecret(text: string, given: SecretKind): boolean {
  const isShort = text.length === SHORTEST - 1 && given === "declared";
  const kind = isShort ? "short" : given === "used" && known.suspect.has(text) ? "declared" : given;
  const set = known[kind];
  if ((text.length < SHORTEST && !isShort) || set.has(text) || known.declared.has(text)) return false;
  for (const form of [text, encodeURIComponent(text.toWellFormed()), JSON.stringify(text).slice(1, -1)]) set.add(form);
  for (const oldest of set) if (set.size > MOST) set.delete(oldest);
  patterns = undefined;
  if (kind === "declared" || kind === "used") for (const listener of listeners) listener(text);
  return true;
}

/** Calls `listener` with each new secret, until the function that it gives is called. */
export function onSecret(listener: (secret: string) => void): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** Finds any of these secrets, the longest first. */
export function patternOf(secrets: readonly string[]): RegExp | undefined {
  const sourceOf = (text: string): string =>
    text.length < SHORTEST ? `(?<!\\w)${RegExp.escape(text)}(?!\\w)` : RegExp.escape(text);
  const sources = secrets.toSorted((a, b) => b.length - a.length).map(sourceOf);
  return sources.length > 0 ? new RegExp(sources.join("|"), "g") : undefined;
}

export function withoutFetchedTokens(text: string): string {
  const tokens = patternOf(secretsOf("fetched"));
  return tokens ? text.replace(tokens, "***") : text;
}

export const hasSecrets = (): boolean => Object.values(known).some((set) => set.size > 0);

export function mask(text: string): string {
  patterns ??= { anywhere: patternOf(secretsOf("declared", "used", "short")), inUrls: patternOf(secretsOf("suspect")) };
  const { anywhere, inUrls } = patterns;
  const masked = anywhere ? text.replace(anywhere, "***") : text;
  const inUrl = (at: number): boolean => /[/?][^\s"]*$/.test(masked.slice(Math.max(0, at - 300), at));
  return inUrls ? masked.replace(inUrls, (found, at) => (inUrl(at) ? "***" : found)) : masked;
}

export function holdsSecret(bytes: Buffer, secrets: readonly string[] = secretsOf("declared", "used")): boolean {
  return secrets.some(
    (secret) => bytes.includes(secret) || bytes.includes(secret, 0, "utf16le") || bytes.includes(secret, 0, "latin1"),
  );
}

/** For what can be made again, and so is better left unstored if in doubt. */
export const mayHoldSecret = (bytes: Buffer): boolean =>
  holdsSecret(bytes, secretsOf("declared", "used", "suspect").filter(isDistinctive));
