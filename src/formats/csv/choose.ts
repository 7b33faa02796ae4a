import { excerpt, shortList } from "../../common/wording.ts";
import { typeOf } from "../../types/infer.ts";
import type { Candidates, Reading } from "./profile.ts";

/** How a column is to be read. With no `reading` it is text. */
export interface SpellingChoice {
  reading?: Reading;
  /** Its values could be read in either of these ways, or the one way is too much of a guess. */
  doubt?: Reading[];
}

/** Groups of three digits between plain spaces, with no fraction, are as often telephone numbers or addresses. */
const isUsable = (reading: Reading): boolean =>
  typeOf(reading) !== "JSON" &&
  !(reading.digits.scale === 0 && reading.spelling.mark && reading.spelling.example?.includes(" "));

/** The one reading of a column, or two that give different values. */
function likeliest({ readings, hasValue }: Candidates): Reading[] {
  const usable = hasValue ? readings.filter(isUsable) : [];
  const [first] = usable;
  if (!first) return [];
  const { mark, order, example } = first.spelling;
  if (mark && !example && first.digits.scale === 0) return [first];
  const rival = usable.find(({ spelling }) => (mark ? spelling.mark !== mark : order && spelling.order !== order));
  return rival && (order || rival.digits.scale !== first.digits.scale) ? [first, rival] : [first];
}

const conventionOf = ({ spelling, digits }: Reading): string | undefined =>
  spelling.order ?? (digits.scale > 0 ? spelling.mark : undefined);

/**
 * Picks each column's spelling. Where its values allow two, such as 03/04/2024 or 1.234, the file's other columns
 * decide, and failing that it stays text. Files of several delimiters need not share a decimal mark, so then they do not.
 */
export function choose(columns: readonly Candidates[], delimiters: ReadonlySet<string>): SpellingChoice[] {
  const found = columns.map(likeliest);
  const shown = new Set(found.flatMap((readings) => (readings.length === 1 ? conventionOf(readings[0]!) : [])));
  // Between commas, "1,5" is more often a list than a number.
  if (delimiters.has(",")) shown.add(".").delete(",");
  if (delimiters.size > 1) for (const mark of ".,") shown.delete(mark);
  return found.map((readings): SpellingChoice => {
    const [first, second] = readings;
    if (!first) return {};
    if (!second) {
      const unlikely = first.spelling.mark === "," && first.spelling.example && !shown.has(",");
      return unlikely ? { doubt: readings } : { reading: first };
    }
    const agreeing = readings.filter(({ spelling }) => shown.has(spelling.order ?? spelling.mark));
    if (agreeing.length === 1) return { reading: agreeing[0] };
    const usual = !first.spelling.example && !delimiters.has(";");
    return usual ? { reading: first } : { doubt: readings };
  });
}

/** What to tell the user about the choices for these columns. */
export function describeChoices(choices: readonly SpellingChoice[], names: readonly string[]): string[] {
  const sentences = choices.map(({ reading, doubt }): string | undefined => {
    const { kind, example } = (reading ?? doubt?.[0])?.spelling ?? {};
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
export function describeCollisions(columns: readonly Candidates[], names: readonly string[]): string[] {
  const listed = columns.flatMap(({ collision }, index) =>
    collision ? `"${names[index]}" (${collision.join(" and ")})` : [],
  );
  if (listed.length === 0) return [];
  return [`cells that would be equal as numbers keep ${shortList(listed, 3)} as text. \`schema\` makes them numbers.`];
}

/** What to tell the user about the columns of numbers that a stray word keeps as text. */
export function describeOutliers(columns: readonly Candidates[], names: readonly string[]): string[] {
  const worded = [...columns.entries()].filter(
    ([, { outlier, counts }]) =>
      outlier !== undefined && !/^\+?\d/.test(outlier) && counts.numerals >= counts.others * 2,
  );
  if (worded.length === 0) return [];
  const listed = worded.map(([index, { outlier }]) => `"${names[index]}" (${excerpt(outlier!)})`);
  return [`words among the numbers keep ${shortList(listed, 3)} as text. \`nulls\` names words that mean NULL.`];
}
