import type { ReadOptions } from "../../graph/io-options.ts";
import type { DeclaredType } from "../../graph/schema.ts";
import { quoteText } from "../../staging/quote.ts";
import { isNumeric } from "../../types/logical.ts";
import { declaredType } from "../declared.ts";
import type { CheckedField } from "../proof.ts";
import { choose, type SpellingChoice } from "./choose.ts";
import { inferredField, schemaField } from "./fields.ts";
import type { Layout } from "./layout.ts";
import { Candidates } from "./profile.ts";
import { type Spelling, spellingsFor } from "./spellings.ts";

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
