import { quoteText } from "../../common/quote.ts";
import { excerpt, shortList } from "../../common/wording.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import type { DeclaredType } from "../../graph/schema.ts";
import type { Column } from "../../staging/table.ts";
import { convert, matches } from "../../types/convert.ts";
import { typeOf } from "../../types/infer.ts";
import { isNumeric } from "../../types/logical.ts";
import { type CheckedField, declaredField, declaredType } from "../fields.ts";
import type { Layout } from "./layout.ts";
import { Candidates, choose, type Reading, type SpellingChoice } from "./profile.ts";
import { isoPattern, numberPattern, type Spelling, spellingsFor } from "./spellings.ts";

/** The pattern of the cells that a type holds, in a reading's spelling. */
function patternOf({ spelling, digits }: Reading, type: string): string {
  if (spelling.kind === "number" && type !== "DOUBLE") return numberPattern(spelling, digits.scale);
  if (type === "DATE") return spelling.day!;
  return type === "TIMESTAMP" && !spelling.plain ? isoPattern(6) : spelling.pattern;
}

function notationOf({ spelling, digits, firstTimed, lettered }: Reading, type: string): Column["notation"] {
  if (firstTimed) return spelling.plain || lettered ? undefined : "spaced";
  return !digits.padded && (digits.leastScale < digits.scale || type === "DOUBLE") ? "unpadded" : undefined;
}

function typedField(name: string, raw: string, reading: Reading): CheckedField {
  const { plain, kind, mark } = reading.spelling;
  const type = typeOf(reading);
  const notation = notationOf(reading, type);
  const text = plain ? plain(raw) : raw;
  const isDecimal = kind === "number" && type !== "DOUBLE";
  const ends =
    mark && reading.ending ? ` and coalesce(regexp_matches(${raw}, ${quoteText(reading.ending)}), true)` : "";
  const fits = (typed: string): string => {
    const signed = isDecimal && !plain ? ` and not (${typed} = 0 and starts_with(${raw}, '-'))` : "";
    const exact = type === "DOUBLE" ? ` and ${convert(text, "VARCHAR", type).exact}` : signed;
    const careful = `${raw} is null or (${typed} is not null and ${matches(raw, patternOf(reading, type))}${exact}${ends})`;
    // Printing the value back is the quickest proof, where the file spells it as DuckDB does.
    const printsBack = isDecimal ? !notation : notation || ["DOUBLE", "BOOLEAN", "DATE"].includes(type);
    if (plain || !printsBack) return `(${careful})`;
    // A date that is printed back could still be BC or infinite, which no pattern here allows.
    const usual = ["DATE", "TIMESTAMP"].includes(type)
      ? ` and coalesce(${typed} between '0001-01-01' and '9999-12-31', true)`
      : "";
    const fixed = isDecimal && reading.digits.leastScale === reading.digits.scale;
    return `(case when cast(${typed} as VARCHAR) is not distinct from ${raw}${usual}${fixed ? "" : ends} then true else ${careful} end)`;
  };
  const column: Column = { name, type, certainty: "guessed", ...(notation && { notation }) };
  return { column, raw, value: `try_cast(${text} as ${type})`, fits };
}

/** A column whose type comes from its values. Text is proven too, for as long as a later cell could give it a type. */
function inferredField(name: string, raw: string, choice: SpellingChoice, candidates: Candidates): CheckedField {
  const { reading, doubt } = choice;
  if (reading) return typedField(name, raw, reading);
  const open = doubt ?? candidates.readings.filter((one) => typeOf(one) !== "JSON");
  const unchanged = open.map((one) =>
    matches(raw, one.spelling.mark ? patternOf(one, "DECIMAL") : one.spelling.pattern),
  );
  const fits = candidates.hasValue ? `(${raw} is null or ${unchanged.join(" and ")})` : `${raw} is null`;
  const { numerals, others } = candidates.counts;
  const certainty = open.length > 0 && numerals + others === 0 ? "unknown" : "guessed";
  const column: Column = { name, type: "VARCHAR", certainty, text: "cell" };
  if (doubt) column.ambiguity = doubt[0]!.spelling.kind === "date" ? "date" : "number";
  return { column, raw, value: raw, fits: open.length > 0 ? () => fits : undefined };
}

/** A column whose type the schema gives. Its values still show how they are spelled. */
function schemaField(
  name: string,
  raw: string,
  { reading, doubt }: SpellingChoice,
  declared: DeclaredType,
): CheckedField {
  const { plain, pattern, kind } = (reading ?? doubt?.[0])?.spelling ?? {};
  if (!plain && !doubt) return declaredField(name, declared, raw, convert(raw, "VARCHAR", declared.type, "declared"));
  const neutral = kind === "date" ? isoPattern(9) : "\\s*[-+]?\\d+\\s*";
  // A value that could be read in two ways fits neither.
  const spelled = doubt ? "" : `when ${matches(raw, pattern!)} then ${plain!(raw)}`;
  const text = `(case ${spelled} when ${matches(raw, neutral)} then ${raw} end)`;
  const { value, exact } = convert(text, "VARCHAR", declared.type, "declared");
  return declaredField(name, declared, raw, { value, exact: `(${raw} is null or ${text} is not null and ${exact})` });
}

function spellingsOf({ type }: DeclaredType, spellings: readonly Spelling[]): Spelling[] {
  const wanted = isNumeric(type) ? "number" : /^(DATE|TIMESTAMP)[^[]*$/.test(type) && "date";
  return spellings.filter(({ kind }) => kind === wanted);
}

/** What is known so far of the types of the text columns c0, c1 and so on. It only ever widens. */
export class Typing {
  readonly names: readonly string[];
  readonly columns: Candidates[];
  readonly declared: (DeclaredType | undefined)[];
  readonly #layout: Layout;
  readonly #delimiters: Set<string>;
  readonly #infers: boolean;
  readonly #nulls: Set<string>;

  constructor(names: readonly string[], layouts: readonly Layout[], options: ReadOptions) {
    const spellings = spellingsFor(options);
    this.#infers = options.inferTypes !== false;
    const inferred = this.#infers ? spellings : [];
    this.names = names;
    this.declared = names.map((name) => declaredType(options.schema, name));
    this.columns = this.declared.map((type) => new Candidates(type ? spellingsOf(type, spellings) : inferred, !!type));
    this.#layout = layouts[0]!;
    this.#delimiters = new Set(layouts.map(({ delimiter }) => delimiter));
    this.#nulls = new Set([options.nulls ?? []].flat());
  }

  /** Whether the fields' values are the file's own: none is converted, in a local spelling or a word for NULL. */
  get literal(): boolean {
    const converts = this.declared.some((declared) => declared && declared.type !== "VARCHAR");
    const respells = this.choices().some(({ reading }) => reading?.spelling.plain);
    return !converts && !respells && this.#nulls.size === 0 && !this.#layout.quotesAll;
  }

  add(index: number, value: string | null): void {
    if (value === null || this.#nulls.has(value) || (value === "" && this.#layout.quotesAll)) return;
    this.columns[index]!.add(value);
  }

  choices(): SpellingChoice[] {
    return choose(this.columns, this.#delimiters);
  }

  fields(): CheckedField[] {
    return this.choices().map((choice, index) => {
      const [name, declared] = [this.names[index]!, this.declared[index]];
      const typed = declared ? declared.type !== "VARCHAR" : this.#layout.quotesAll && !!choice.reading;
      const words = [...this.#nulls, ...(typed ? [""] : [])].map(quoteText);
      const raw = words.length > 0 ? `(case when c${index} not in (${words}) then c${index} end)` : `c${index}`;
      if (declared) return schemaField(name, raw, choice, declared);
      if (!this.#infers) return { column: { name, type: "VARCHAR", text: "cell" }, raw, value: raw };
      const field = inferredField(name, raw, choice, this.columns[index]!);
      const { fits } = field;
      if (!fits || typed || !this.#layout.quotesAll) return field;
      return { ...field, fits: (value) => `(${raw} is not distinct from '' or ${fits(value)})` };
    });
  }
}

/** What to tell the user about the choices for the columns. */
export function describeChoices(typing: Typing): string[] {
  const sentences = typing.choices().map(({ reading, doubt }): string | undefined => {
    const { kind, example } = (reading ?? doubt?.[0])?.spelling ?? {};
    const option = kind === "date" ? "dateFormat" : "decimal";
    if (!doubt) return example && `read as ${kind}s like ${example}. \`${option}\` overrides that.`;
    const ways = doubt.map(({ spelling }) => spelling.example ?? "1234.5").join(" or like ");
    return `left as written, but could be ${kind === "date" ? "dates" : "numbers"} like ${ways}. Set \`${option}\` to say.`;
  });
  const { names } = typing;
  return [...Map.groupBy(names.keys(), (index) => sentences[index])].flatMap(([sentence, indexes]) => {
    const listed = shortList(indexes.map((index) => `"${names[index]}"`));
    return sentence ? `${listed} ${indexes.length > 1 ? "were" : "was"} ${sentence}` : [];
  });
}

/** The cell that keeps a column of numbers as text, if it is a number too: `1e3` among integers, `12.` or `+1.5`. */
function oddNumeral({ outlier, exponent, hasFraction, counts }: Candidates): string | undefined {
  if (outlier === undefined) return hasFraction ? undefined : exponent;
  return /^\+?\d+[.e]/i.test(outlier) && Number(outlier) >= 0 && counts.numerals >= counts.others * 2
    ? outlier
    : undefined;
}

/** What to tell the user about the columns of nothing but numerals that stay text. */
export function describeNumerals({ columns, names, declared }: Typing): string[] {
  const describe = (cells: string, shown: (column: Candidates) => string | undefined): string[] => {
    const listed = columns.flatMap((column, index) =>
      !declared[index] && shown(column) ? `"${names[index]}" (${shown(column)})` : [],
    );
    return listed.length > 0 ? [`${cells} keep ${shortList(listed, 3)} as text. \`schema\` makes them numbers.`] : [];
  };
  return [
    ...describe("cells that would be equal as numbers", ({ collision }) => collision?.join(" and ")),
    ...describe("cells that could be codes", oddNumeral),
  ];
}

/** What to tell the user about the columns of numbers that a stray word keeps as text. */
export function describeOutliers({ columns, names }: Typing): string[] {
  const worded = [...columns.entries()].filter(
    ([, { outlier, counts }]) =>
      outlier !== undefined && !/^\+?\d/.test(outlier) && counts.numerals >= counts.others * 2,
  );
  if (worded.length === 0) return [];
  const listed = worded.map(([index, { outlier }]) => `"${names[index]}" (${excerpt(outlier!)})`);
  return [`words among the numbers keep ${shortList(listed, 3)} as text. \`nulls\` names words that mean NULL.`];
}
