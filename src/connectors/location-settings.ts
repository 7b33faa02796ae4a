import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";

/** The settings that one kind of location can hold. */
export interface Vocabulary {
  title: string;
  /** Those that take effect. */
  known: readonly string[];
  /** Other drivers' names for them. */
  aliases?: Readonly<Record<string, string>>;
  /** Those that cannot change which data is reached, or how safely. */
  ignored: readonly string[];
  /** Those that Kirke cannot obey, each with what to do instead. */
  refused?: Readonly<Record<string, string>>;
}

export type Pairs = [name: string, value: string][];

/** A name or a value in lower case and without `_` and `-`, so that the spellings of different drivers meet. */
export const folded = (word: string): string => word.toLowerCase().replace(/[-_]/g, "");

/** Text with each percent escape undone. A bare `%` stays. */
export const percentDecoded = (text: string): string =>
  text.replace(/(%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());

export function queryPairs(query: string): Pairs {
  return (query.match(/[^&]+/g) ?? []).map((pair) => {
    // JDBC takes a bare `ssl` as true.
    const [name = "", value] = (pair === "ssl" ? "ssl=true" : pair).split(/=(.*)/s);
    if (value !== undefined) return [percentDecoded(name), percentDecoded(value)];
    throw new KirkeError("usage", 'a setting of a location has no "="', {
      hint: "Write ?name=value&name=value, with %26 for an & inside a value.",
    });
  });
}

/** The settings that take effect, by their names in `known`. No message quotes a value, which could be a password. */
export function parseSettings(pairs: Pairs, vocabulary: Vocabulary): Map<string, string> {
  const { title, known, aliases = {}, ignored, refused = {} } = vocabulary;
  const names = [...known, ...Object.keys(aliases), ...ignored, ...Object.keys(refused)];
  const settings = new Map<string, string>();
  for (const [given, value] of pairs) {
    const name = names.find((other) => folded(other) === folded(given));
    if (name === undefined) {
      const hint = suggest(given, names);
      throw new KirkeError("usage", `"${given}" is not a setting of ${title} locations`, {
        hint: hint?.startsWith("Choose") ? suggest(given, known) : hint,
      });
    }
    if (refused[name]) throw unsupportedSetting(given, title, refused[name]);
    if (!ignored.includes(name)) settings.set(aliases[name] ?? name, value);
  }
  return settings;
}

export function unsupportedSetting(setting: string, title: string, hint: string): KirkeError {
  return new KirkeError("usage", `Kirke cannot obey the setting ${setting} of ${title} locations`, { hint });
}

/** A setting's value in the spelling of `choices`, or undefined if it is not set. */
export function choiceSetting<const T extends string>(
  settings: ReadonlyMap<string, string>,
  name: string,
  choices: readonly T[],
): T | undefined {
  const value = settings.get(name);
  const found = choices.find((choice) => folded(choice) === folded(value ?? ""));
  if (found || value === undefined) return found;
  throw new KirkeError("usage", `the setting ${name} has a value that it cannot take`, {
    hint: suggest(value, choices),
  });
}

export function flagSetting(settings: ReadonlyMap<string, string>, name: string): boolean | undefined {
  const value = choiceSetting(settings, name, ["true", "false", "1", "0", "on", "off", "yes", "no"]);
  return value && ["true", "1", "on", "yes"].includes(value);
}

export function integerSetting(settings: ReadonlyMap<string, string>, name: string): number | undefined {
  const value = settings.get(name)?.trim();
  if (!value || /^[-+]?\d{1,9}$/.test(value)) return value ? Number(value) : undefined;
  throw new KirkeError("usage", `the setting ${name} must be a whole number`);
}
