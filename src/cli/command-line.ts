import { secretsIn } from "../graph/credentials.ts";

const MASK = "***";

/** The words of a command, with the passwords in locations and each of `secrets` masked. */
export function withoutSecrets(words: readonly string[], secrets: readonly string[] = []): string[] {
  return words.map((word) => {
    const given = secrets.find((secret) => secret !== "" && (word === secret || word.endsWith(`=${secret}`)));
    if (given) return word.slice(0, -given.length) + MASK;
    return secretsIn(word).reduce(
      (text, secret) => text.replace(new RegExp(`(?<=[:=/]\\s*)${RegExp.escape(secret)}(?=[@&#\\s]|$)`, "g"), MASK),
      word,
    );
  });
}
