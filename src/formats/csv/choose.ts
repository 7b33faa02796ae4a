import { excerpt, shortList } from "../../common/wording.ts";
import type { Profile, Tally } from "./profile.ts";
import { plainNumber } from "./spellings.ts";

/** How a column is to be read. With no `tally` it is text. */
export interface Choice {
  tally?: Tally;
  /** Its values could be read in either of these ways, or the one way is too much of a guess. */
  doubt?: Tally[];
}

/** Up to this many decimals, numbers of varying length are amounts. Past it they are measurements, if a DOUBLE holds them. */
const LONGEST_AMOUNT = 9;

function holds({ spelling, whole, scale, leastScale, long, negativeZero }: Tally, profile: Profile): boolean {
  if (spelling.kind === "float") return whole > 0 && !long;
  if (spelling.kind !== "number") return true;
  if (
    negativeZero &&
    !spelling.plain &&
    profile.tallies.some((other) => other.spelling.kind === "float" && !other.long)
  )
    return false;
  // Groups of three digits and nothing else are as often telephone numbers or addresses.
  if (scale === 0 && spelling.example?.includes(" ")) return /[\u00A0\u202F]/.test(profile.first!);
  const measured = spelling === plainNumber && scale > LONGEST_AMOUNT && leastScale < scale;
  return (
    whole + scale <= 38 &&
    !(measured && profile.tallies.some((other) => other.spelling.kind === "float" && !other.long))
  );
}

/** The one reading of a column, or two that give different values. */
function readings(profile: Profile): Tally[] {
  if (profile.first === undefined) return [];
  const usable = profile.tallies.filter((tally) => holds(tally, profile));
  const [first] = usable;
  if (!first) return [];
  const { mark, order } = first.spelling;
  if (mark && !first.spelling.example && first.scale === 0) return [first];
  const rival = usable.find(({ spelling }) => (mark ? spelling.mark !== mark : order && spelling.order !== order));
  return rival && (order || rival.scale !== first.scale) ? [first, rival] : [first];
}

const conventionOf = ({ spelling, scale }: Tally): string | undefined =>
  spelling.order ?? (scale > 0 ? spelling.mark : undefined);

/**
 * Picks each column's spelling. Where its values allow two, such as 03/04/2024 or 1.234, the file's other columns
 * decide, and failing that it stays text. Files of several delimiters need not share a decimal mark, so then they do not.
 */
export function choose(profiles: readonly Profile[], delimiters: ReadonlySet<string>): Choice[] {
  const found = profiles.map(readings);
  const shown = new Set(found.flatMap((tallies) => (tallies.length === 1 ? conventionOf(tallies[0]!) : [])));
  // Between commas, "1,5" is more often a list than a number.
  if (delimiters.has(",")) shown.add(".").delete(",");
  if (delimiters.size > 1) for (const mark of ".,") shown.delete(mark);
  return found.map((tallies): Choice => {
    const [first, second] = tallies;
    if (!first) return {};
    if (!second) {
      const unlikely = first.spelling.mark === "," && first.spelling.example && !shown.has(",");
      return unlikely ? { doubt: tallies } : { tally: first };
    }
    const agreeing = tallies.filter(({ spelling }) => shown.has(spelling.order ?? spelling.mark));
    if (agreeing.length === 1) return { tally: agreeing[0] };
    const usual = !first.spelling.example && !delimiters.has(";");
    return usual ? { tally: first } : { doubt: tallies };
  });
}

/** What to tell the user about the choices for these columns. */
export function describeChoices(choices: readonly Choice[], names: readonly string[]): string[] {
  const sentences = choices.map(({ tally, doubt }): string | undefined => {
    const { kind, example } = (tally ?? doubt?.[0])?.spelling ?? {};
    const option = kind === "date" ? "dateFormat" : "decimal";
    if (!doubt) return example && `read as ${kind}s like ${example}. \`${option}\` overrides that.`;
    const ways = doubt.map(({ spelling }) => spelling.example ?? "1234.5").join(" or like ");
    return `left as written, but could be ${kind === "date" ? "dates" : "numbers"} like ${ways}. Set \`${option}\` to say.`;
  });
  return [...Map.groupBy(names.keys(), (index) => sentences[index])].flatMap(([sentence, indexes]) => {
    const listed = shortList(indexes.map((index) => `"${names[index]}"`));
    return sentence ? `${listed} ${indexes.length > 1 ? "were" : "was"} ${sentence}` : [];
  });
}

/** What to tell the user about the columns that stay text because two of their values would be one number. */
export function describeTwins(profiles: readonly Profile[], names: readonly string[]): string[] {
  const listed = profiles.flatMap(({ twins }, index) => (twins ? `"${names[index]}" (${twins.join(" and ")})` : []));
  if (listed.length === 0) return [];
  return [`cells that would be equal as numbers keep ${shortList(listed, 3)} as text. \`schema\` makes them numbers.`];
}

/** What to tell the user about the columns of numbers that a stray word keeps as text. */
export function describeSpoilers(profiles: readonly Profile[], names: readonly string[]): string[] {
  const spoiled = [...profiles.entries()].filter(
    ([, { spoiler, counts }]) =>
      spoiler !== undefined && !/^\+?\d/.test(spoiler) && counts.numerals >= counts.others * 2,
  );
  if (spoiled.length === 0) return [];
  const listed = spoiled.map(([index, { spoiler }]) => `"${names[index]}" (${excerpt(spoiler!)})`);
  return [`words among the numbers keep ${shortList(listed, 3)} as text. \`nulls\` names words that mean NULL.`];
}
