import { parseLocation } from "../connectors/location.ts";

const MASK = "***";

function credentialsIn(word: string): string[] {
  const url = /[a-z][a-z\d+]+:\/\/.*/is.exec(word)?.[0];
  // Any scheme will do to find them, and a mistyped one is refused.
  return url ? parseLocation(url.replace(/^[^:]+/, "https")).secrets : [];
}

/** The words of a command, with the passwords in URLs and each of `secrets` masked. */
export function withoutSecrets(words: readonly string[], secrets: readonly string[] = []): string[] {
  return words.map((word) => {
    const given = secrets.find((secret) => secret !== "" && (word === secret || word.endsWith(`=${secret}`)));
    if (given) return word.slice(0, -given.length) + MASK;
    return credentialsIn(word).reduce(
      (text, secret) => text.replace(new RegExp(`(?<=[:=/])${RegExp.escape(secret)}(?=[@&#]|$)`, "g"), MASK),
      word,
    );
  });
}
