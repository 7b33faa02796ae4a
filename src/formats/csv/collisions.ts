import { quoteText } from "../../staging/quote.ts";
import type { FormatContext } from "../contract.ts";
import type { Typing } from "./typing.ts";

// Two cells of a column collide if they differ only by zeros at the end of a fraction, as versions 1.1 and 1.10 do.

/** The inferred columns of numbers whose fractions end in no one way. */
export const mayCollide = (typing: Typing): { index: number; mark: string }[] =>
  typing.choices().flatMap(({ reading }, index) => {
    const mark = reading?.spelling.mark;
    return mark && !reading.ending && !typing.declared[index] ? { index, mark } : [];
  });

/** Makes text of the columns whose cells collide among the rows of `from`. False if there are none. */
export async function findCollisions(from: string, typing: Typing, io: FormatContext): Promise<boolean> {
  const fields = typing.fields();
  const cells = mayCollide(typing).map(({ index, mark }) => {
    const [{ raw }, zeros] = [fields[index]!, quoteText(`(?:([${mark}]\\d*[1-9])|[${mark}])0+([)-]?)$`)];
    return `{field: ${index}, raw: ${raw}, bare: regexp_replace(${raw}, ${zeros}, '\\1\\2')}`;
  });
  if (cells.length === 0) return false;
  const found = await io.staging.texts(`select field::VARCHAR, min(one), arg_min(other, one)
    from (select field, min(raw) as one, max(raw) as other
      from (select unnest([${cells}], recursive := true) from ${from}) group by field, bare)
    where one <> other group by field`);
  for (const [index, ...collision] of found) Object.assign(typing.columns[Number(index)]!, { readings: [], collision });
  return found.length > 0;
}
