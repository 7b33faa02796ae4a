import { quoteText } from "../../staging/quote.ts";
import type { FormatContext } from "../contract.ts";
import type { Typing } from "./typing.ts";

// Twins are two cells of a column that differ only by zeros at the end of a fraction, as versions 1.1 and 1.10 do.

/** The inferred columns of numbers whose fractions end in no one way. */
export const mayHaveTwins = (typing: Typing): number[] =>
  typing
    .choices()
    .flatMap(({ tally }, index) => (tally?.spelling.mark && !tally.ending && !typing.declared[index] ? index : []));

/** Makes text of the columns that have twins among the rows of `from`. False if there are none. */
export async function findTwins(from: string, typing: Typing, io: FormatContext): Promise<boolean> {
  const [fields, choices] = [typing.fields(), typing.choices()];
  const cells = mayHaveTwins(typing).map((index) => {
    const { raw } = fields[index]!;
    const zeros = quoteText(
      `(?:([${choices[index]!.tally!.spelling.mark}]\\d*[1-9])|[${choices[index]!.tally!.spelling.mark}])0+([)-]?)$`,
    );
    return `{field: ${index}, raw: ${raw}, bare: regexp_replace(${raw}, ${zeros}, '\\1\\2')}`;
  });
  if (cells.length === 0) return false;
  const found = await io.staging.texts(`select field::VARCHAR, min(one), arg_min(other, one)
    from (select field, min(raw) as one, max(raw) as other
      from (select unnest([${cells}], recursive := true) from ${from}) group by field, bare)
    where one <> other group by field`);
  for (const [index, ...twins] of found) {
    const profile = typing.profiles[Number(index)]!;
    profile.drop(undefined);
    profile.twins = twins as string[];
  }
  return found.length > 0;
}
