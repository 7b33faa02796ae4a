import type { DeclaredType } from "../../graph/schema.ts";
import { quoteText } from "../../staging/quote.ts";
import type { Column } from "../../staging/table.ts";
import { convert } from "../../types/convert.ts";
import { TIMESTAMPTZ } from "../../types/logical.ts";
import { declaredField } from "../declared.ts";
import type { Field } from "../proof.ts";
import type { Choice } from "./choose.ts";
import type { Tally } from "./profile.ts";
import { isoPattern, numberPattern } from "./spellings.ts";

const matches = (text: string, pattern: string): string => `regexp_full_match(${text}, ${quoteText(pattern)})`;

/** The type that holds what a tally has seen, and the pattern of the values that it holds. */
function typeOf(tally: Tally): Pick<Column, "type" | "notation"> & { pattern: string } {
  const { spelling, whole, scale, leastScale, padded, timed, lettered } = tally;
  const { kind, pattern, plain } = spelling;
  const notation = !padded && leastScale < scale ? "unpadded" : undefined;
  if (kind === "boolean") return { type: "BOOLEAN", pattern };
  if (kind === "time") return { type: "TIME", pattern };
  if (kind === "instant") return { type: TIMESTAMPTZ, pattern };
  if (kind === "float") return { type: "DOUBLE", pattern, notation };
  if (kind === "number") {
    const narrow = scale === 0 ? whole <= 19 && !tally.long : whole + scale <= 18;
    const type = narrow && scale === 0 ? "BIGINT" : `DECIMAL(${narrow ? 18 : 38},${scale})`;
    return { type, pattern: numberPattern(spelling, scale), notation };
  }
  if (!timed) return { type: "DATE", pattern: spelling.day! };
  if (plain) return { type: "TIMESTAMP", pattern };
  const type = scale > 6 ? "TIMESTAMP_NS" : "TIMESTAMP";
  return { type, pattern: isoPattern(scale > 6 ? 9 : 6), notation: lettered ? undefined : "spaced" };
}

function typedField(name: string, raw: string, tally: Tally): Field {
  const { type, notation, pattern } = typeOf(tally);
  const { plain, kind, mark } = tally.spelling;
  const value = `try_cast(${plain ? plain(raw) : raw} as ${type})`;
  const ends = mark && tally.ending ? ` and coalesce(regexp_matches(${raw}, ${quoteText(tally.ending)}), true)` : "";
  const fits = (typed: string): string => {
    const signed = plain ? "" : ` and not (${typed} = 0 and starts_with(${raw}, '-'))`;
    const exact = kind === "float" ? ` and ${convert(raw, "VARCHAR", type).exact}` : kind === "number" ? signed : "";
    const careful = `${raw} is null or (${typed} is not null and ${matches(raw, pattern)}${exact}${ends})`;
    // Printing the value back is the quickest proof, where the file spells it as DuckDB does.
    const printsBack =
      !plain && (notation ? notation === "spaced" : kind === "number" || kind === "boolean" || type === "DATE");
    // A date that is printed back could still be BC or infinite, which no pattern here allows.
    const usual =
      kind === "date" && type !== "TIMESTAMP_NS"
        ? ` and coalesce(${typed} between '0001-01-01' and '9999-12-31', true)`
        : "";
    const fixed = kind === "number" && tally.leastScale === tally.scale;
    return printsBack || kind === "float"
      ? `(case when cast(${typed} as VARCHAR) is not distinct from ${raw}${usual}${fixed ? "" : ends} then true else ${careful} end)`
      : `(${careful})`;
  };
  return { column: { name, type, ...(notation && { notation }) }, raw, value, fits };
}

/** A column whose type comes from its values. `untried`: it has had none so far. */
export function inferredField(name: string, raw: string, { tally, doubt }: Choice, untried: boolean): Field {
  if (tally) return typedField(name, raw, tally);
  const still = doubt?.map(({ spelling, scale }) =>
    matches(raw, spelling.kind === "number" ? numberPattern(spelling, scale) : spelling.pattern),
  );
  const fits = still ? `(${raw} is null or ${still.join(" and ")})` : `${raw} is null`;
  const column: Column = { name, type: "VARCHAR", text: "cell" };
  if (doubt) column.ambiguity = doubt[0]!.spelling.kind === "date" ? "date" : "number";
  return { column, raw, value: raw, fits: still || untried ? () => fits : undefined };
}

/** A column whose type the schema gives. Its values still show how they are spelled. */
export function schemaField(name: string, raw: string, { tally, doubt }: Choice, declared: DeclaredType): Field {
  const { plain, pattern, kind } = (tally ?? doubt?.[0])?.spelling ?? {};
  if (!plain && !doubt) return declaredField(name, declared, raw, convert(raw, "VARCHAR", declared.type, "declared"));
  const neutral = kind === "date" ? isoPattern(9) : "\\s*[-+]?\\d+\\s*";
  // A value that could be read in two ways fits neither.
  const spelled = doubt ? "" : `when ${matches(raw, pattern!)} then ${plain!(raw)}`;
  const text = `(case ${spelled} when ${matches(raw, neutral)} then ${raw} end)`;
  const { value, exact } = convert(text, "VARCHAR", declared.type, "declared");
  return declaredField(name, declared, raw, { value, exact: `(${raw} is null or ${text} is not null and ${exact})` });
}
