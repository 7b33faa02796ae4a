import { quoteText } from "../../staging/quote.ts";
import { readColumns } from "../../staging/read-rows.ts";
import type { FormatContext } from "../contract.ts";
import { type CheckedField, withTests } from "../proof.ts";
import type { Typing } from "./typing.ts";

/**
 * The inferred columns of numbers whose fractions end in no one way. Two of their cells may collide: differ only by
 * zeros at the end of a fraction, as versions 1.1 and 1.10 do.
 */
export const mayCollide = (typing: Typing): { index: number; mark: string }[] =>
  typing.choices().flatMap(({ reading }, index) => {
    const mark = reading?.spelling.mark;
    return mark && !reading.ending && !typing.declared[index] ? { index, mark } : [];
  });

/** Makes text of the columns whose cells collide among the rows of `from`. False if there are none. */
async function findCollisions(from: string, typing: Typing, io: FormatContext): Promise<boolean> {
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

/** Shows `typing` every cell that does not fit its field. Gives the fields that had any, and counts the empty rows. */
async function findMisfits(
  source: string,
  filled: string,
  fields: readonly CheckedField[],
  typing: Typing,
  { staging }: FormatContext,
): Promise<{ misfits: Set<number>; emptyRows: number }> {
  const { from, tests } = withTests(source, fields);
  const tested = [...tests.keys()].filter((index) => tests[index]);
  const list = tested.map((index) => `case when not (${tests[index]}) then [${fields[index]!.raw}] end as m${index}`);
  const sql = `select filled ${tested.map((index) => `, m${index} is not null as b${index}, m${index}[1] as m${index}`).join("")}
    from (select ${[`${filled} as filled`, ...list]} from ${from})
    where ${["not filled", ...tested.map((index) => `m${index} is not null`)].join(" or ")}`;
  const misfits = new Set<number>();
  let emptyRows = 0;
  for await (const { columns, count } of readColumns(staging, await staging.select(sql))) {
    const isFilled = columns[0]!;
    emptyRows += isFilled.filter((one) => !one).length;
    for (const [at, index] of tested.entries()) {
      const [isBad, values] = [columns[at * 2 + 1]!, columns[at * 2 + 2] as (string | null)[]];
      for (let row = 0; row < count; row++) {
        if (!isBad[row] || !isFilled[row]) continue;
        misfits.add(index);
        typing.add(index, values[row]!);
      }
    }
  }
  return { misfits, emptyRows };
}

export interface Widened {
  /** Only the declared fields that some row does not fit still have a test. */
  fields: CheckedField[];
  emptyRows: number;
  /** Some cell was a word among values, as those of a second header are. */
  worded: boolean;
}

/** Widens the types until every row of `from` fits. `filled` is SQL that is true of the rows that count. */
export async function widen(from: string, filled: string, typing: Typing, io: FormatContext): Promise<Widened> {
  const proofOf = (field: CheckedField): string => `${field.value} ${field.fits?.("v")}`;
  const testedIf = (test: (index: number) => boolean | undefined): CheckedField[] =>
    typing.fields().map((field, index) => (test(index) ? field : { ...field, fits: undefined }));
  const proven = new Map<number, { proof: string; refuses: boolean }>();
  let [emptyRows, worded] = [0, false];
  for (let first = true; ; first = false) {
    const [fields, choices] = [typing.fields(), typing.choices()];
    const open = fields.map((field, index) => !!field.fits && proven.get(index)?.proof !== proofOf(field));
    if (!first && !open.includes(true)) {
      if (await findCollisions(from, typing, io)) continue;
      return { fields: testedIf((index) => proven.get(index)?.refuses), emptyRows, worded };
    }
    const tested = testedIf((index) => open[index]);
    const found = await findMisfits(from, filled, tested, typing, io);
    emptyRows = found.emptyRows;
    for (const [index, field] of typing.fields().entries()) {
      const [proof, refuses] = [proofOf(field), found.misfits.has(index)];
      worded ||= refuses && !!(typing.declared[index] || typing.columns[index]!.outlier);
      if (!open[index] || proof !== proofOf(fields[index]!)) continue;
      if (refuses && !typing.declared[index]) typing.columns[index]!.drop(choices[index]!.reading);
      else proven.set(index, { proof, refuses });
    }
  }
}
