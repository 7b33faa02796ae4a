import { KirkeError } from "../../common/error.ts";
import { thresholds } from "../../common/thresholds.ts";
import { shortList } from "../../common/wording.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { readColumns } from "../../staging/read-rows.ts";
import { companionNames } from "../../staging/source-text.ts";
import type { ColumnSpelling, Table } from "../../staging/table.ts";
import { emptyTable } from "../../staging/table-writer.ts";
import { uniqueNames } from "../../types/names.ts";
import type { FormatContext } from "../contract.ts";
import { refuseMisfits } from "../declared.ts";
import { asUtf8 } from "../encoding.ts";
import type { LocalFile } from "../format.ts";
import { noticeEmptyRows } from "../layout/end.ts";
import { type CheckedField, fitting, proving, withTests } from "../proof.ts";
import { describeChoices, describeCollisions, describeOutliers } from "./choose.ts";
import { findCollisions, mayCollide } from "./collisions.ts";
import { guessLayout, type Layout } from "./layout.ts";
import { directRows, isRegular, placesOf, type TextRows, tidiedRows } from "./rows.ts";
import { mayHaveGap } from "./table-end.ts";
import { Typing } from "./typing.ts";

/** Whether the failure is DuckDB's verdict on the file, rather than an interrupt or a full disk. */
const isParseFailure = (error: unknown): boolean => error instanceof KirkeError && error.code === "task";

/** Takes the first rows into account, down to each file's line in `lastLines`. True if one of them is empty. */
export function sampleInto(
  typing: Typing,
  layouts: readonly Layout[],
  positions: readonly number[][],
  lastLines?: readonly number[],
): boolean {
  let [cells, empty] = [0, false];
  for (const [index, layout] of layouts.entries()) {
    for (const { fields, problem, line } of layout.sample()) {
      if (line > (lastLines?.[index] ?? line)) break;
      if (problem || fields.length !== layout.names.length) continue;
      for (const [at, position] of positions[index]!.entries()) typing.add(position, fields[at]!);
      empty ||= fields.every((field) => field === null);
      cells += fields.length;
      if (cells > thresholds.csvSampleCells) return empty;
    }
  }
  return empty;
}

/** One read of CSV files: a guess from their first rows, and the way from there to the types that all rows give. */
class CsvRead {
  readonly #layouts: readonly Layout[];
  readonly #rows: TextRows;
  readonly #typing: Typing;
  readonly #options: ReadOptions;
  readonly #io: FormatContext;
  readonly #label: string;
  /** Starts again with Kirke's own parser. Absent if this read already uses it. */
  readonly #carefully: (() => Promise<Table>) | undefined;
  /** SQL that is true of a row with a value. Absent if the other rows are kept too. */
  readonly #filled: string | undefined;
  #emptyRows = 0;
  #proving: Promise<Table> | undefined;

  constructor(
    layouts: Layout[],
    rows: TextRows,
    typing: Typing,
    options: ReadOptions,
    io: FormatContext,
    carefully?: () => Promise<Table>,
  ) {
    this.#layouts = layouts;
    this.#rows = rows;
    this.#typing = typing;
    this.#options = options;
    this.#io = io;
    this.#carefully = carefully;
    this.#label = shortList(
      layouts.map(({ file }) => file.label),
      1,
    );
    const keepsEmpty = options.keepEmptyRows ?? typing.names.length === 1;
    this.#filled = keepsEmpty ? undefined : `(${typing.names.map((_, index) => `c${index} is not null`).join(" or ")})`;
  }

  get #from(): string {
    return this.#emptyRows > 0 ? `(select * from ${this.#rows.from} where ${this.#filled})` : this.#rows.from;
  }

  #notes(): string[] {
    const { columns, names } = this.#typing;
    return [...describeChoices(this.#typing.choices(), names), ...describeCollisions(columns, names)];
  }

  /** The table as guessed. A guess that the user must be told of is proven first, so that what is told is true. */
  async guess(): Promise<Table> {
    if (this.#notes().length > 0 || mayCollide(this.#typing).length > 0) return this.prove();
    const query = (fields: readonly CheckedField[]): string =>
      proving(this.#from, fields, this.#emptyRows > 0 ? undefined : this.#filled);
    return { ...this.#table(this.#typing.fields(), query), prove: () => this.prove() };
  }

  /** The spellings of the inferred columns, and a field for each companion. A plain integer or date has one spelling. */
  #spellings(fields: readonly CheckedField[]): { spellings?: ColumnSpelling[]; companions: CheckedField[] } {
    const companions: CheckedField[] = [];
    if (this.#io.sourceText?.spellings === false) return { companions };
    const names = companionNames(
      fields.map(({ column }) => column),
      fields.map((_, index) => `text ${index}`),
    );
    const spellings = this.#typing.choices().flatMap(({ reading }, index): ColumnSpelling[] => {
      if (!reading || this.#typing.declared[index]) return [];
      const [{ column, raw }, companion] = [fields[index]!, names[index]!];
      const local = reading.spelling.plain && reading.spelling.pattern;
      if (!local && ["BIGINT", "DATE"].includes(column.type)) return [{ name: column.name }];
      companions.push({ column: { name: companion, type: "VARCHAR" }, raw, value: raw });
      return [{ name: column.name, companion, local }];
    });
    return { spellings, companions };
  }

  #table(fields: readonly CheckedField[], query: (fields: readonly CheckedField[]) => string, whole = true): Table {
    const { spellings, companions } = this.#spellings(fields);
    const table = { columns: fields.map(({ column }) => column), spellings, sql: query([...fields, ...companions]) };
    const { columns, names } = this.#typing;
    for (const note of describeOutliers(columns, names)) this.#io.notice(`${this.#label}: ${note}`);
    const { single } = this.#rows;
    const plain =
      this.#typing.choices().every(({ reading }) => !reading?.spelling.plain) &&
      this.#typing.declared.every((declared) => !declared || declared.type === "VARCHAR");
    if (!single || !whole || !plain || !this.#typing.literal || this.#emptyRows > 0) return table;
    return { ...table, csvFile: single };
  }

  /** Shows the readings every value that does not fit its field. Gives the fields that had any. */
  async #findMisfits(fields: readonly CheckedField[]): Promise<Set<number>> {
    const { from, tests } = withTests(this.#rows.from, fields);
    const tested = [...tests.keys()].filter((index) => tests[index]);
    const list = tested.map((index) => `case when not (${tests[index]}) then [${fields[index]!.raw}] end as m${index}`);
    const filled = this.#filled ?? "true";
    const sql = `select filled ${tested.map((index) => `, m${index} is not null as b${index}, m${index}[1] as m${index}`).join("")}
      from (select ${[`${filled} as filled`, ...list]} from ${from})
      where ${["not filled", ...tested.map((index) => `m${index} is not null`)].join(" or ")}`;
    const { staging } = this.#io;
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
          this.#typing.add(index, values[row]!);
        }
      }
    }
    this.#emptyRows = emptyRows;
    return misfits;
  }

  /** Widens the types until every row fits. */
  prove(): Promise<Table> {
    this.#proving ??= this.#widen();
    return this.#proving;
  }

  async #widen(): Promise<Table> {
    const typing = this.#typing;
    const proofOf = (field: CheckedField): string => `${field.value} ${field.fits?.("v")}`;
    const proven = new Map<number, { proof: string; refuses: boolean }>();
    for (let first = true; ; first = false) {
      const [fields, choices] = [typing.fields(), typing.choices()];
      const open = fields.map((field, index) => !!field.fits && proven.get(index)?.proof !== proofOf(field));
      if (!first && !open.includes(true)) {
        if (await findCollisions(this.#from, typing, this.#io)) continue;
        break;
      }
      let misfits: Set<number>;
      try {
        misfits = await this.#findMisfits(
          fields.map((field, index) => (open[index] ? field : { ...field, fits: undefined })),
        );
      } catch (error) {
        if (this.#carefully && isParseFailure(error)) return this.#carefully();
        throw error;
      }
      // Far down a file, the only sign of a second table is that its header does not fit the first one's columns.
      const worded = [...misfits].some((index) => typing.declared[index] || typing.columns[index]!.outlier);
      for (const layout of worded && this.#carefully ? this.#layouts : [])
        if (await mayHaveGap(layout, this.#io)) return this.#carefully!();
      for (const [index, field] of typing.fields().entries()) {
        const proof = proofOf(field);
        if (!open[index] || proof !== proofOf(fields[index]!)) continue;
        if (misfits.has(index) && !typing.declared[index]) typing.columns[index]!.drop(choices[index]!.reading);
        else proven.set(index, { proof, refuses: misfits.has(index) });
      }
    }
    return this.#proven((index) => proven.get(index)?.refuses ?? false);
  }

  async #proven(refuses: (index: number) => boolean): Promise<Table> {
    const [io, options] = [this.#io, this.#options];
    const fields = this.#typing
      .fields()
      .map((field, index) => (refuses(index) ? field : { ...field, fits: undefined }));
    for (const note of this.#notes()) io.notice(`${this.#label}: ${note}`);
    noticeEmptyRows(this.#label, this.#emptyRows, io);
    const whole = !fields.some(({ fits }) => fits);
    // DuckDB's parser takes every line for a row.
    const reading = this.#carefully ? { ...options, padRows: true } : options;
    const places = (): ReturnType<typeof placesOf> => placesOf(this.#layouts, reading, !this.#filled, io);
    if (!whole) await refuseMisfits(this.#from, fields, options.schema!, places, io);
    return this.#table(fields, (all) => fitting(this.#from, all), whole);
  }
}

/** Reads CSV files whose delimiter is most likely `usual`. With `careful`, nothing is left for DuckDB's parser to find. */
export async function readCsv(
  files: readonly LocalFile[],
  usual: string,
  options: ReadOptions,
  io: FormatContext,
  careful = false,
): Promise<Table> {
  const layouts: Layout[] = [];
  for (const file of files) {
    const layout = guessLayout(await asUtf8(file, options.encoding, io, !careful), usual, options, io);
    if (layout.names.length > 0) layouts.push(layout);
  }
  if (layouts.length === 0) return emptyTable();
  const carefully = (): Promise<Table> => readCsv(files, usual, options, io, true);
  const direct = !careful;
  if (direct && !(await isRegular(layouts, io))) return carefully();

  const own = layouts.map(({ names }) => uniqueNames(names));
  const indexes = new Map([...new Set(own.flat())].map((name, index) => [name, index]));
  const positions = own.map((names) => names.map((name) => indexes.get(name)!));
  const typing = new Typing(uniqueNames([...indexes.keys()]), layouts, options);
  const rows = direct ? await directRows(layouts, io) : await tidiedRows(layouts, positions, indexes.size, options, io);
  const hasEmptyRows = sampleInto(typing, layouts, positions, rows.lastLines);
  // Among columns of nothing but text, the header of a second table would disprove no type.
  const isText = typing.fields().every(({ column }) => column.type === "VARCHAR");
  for (const layout of direct && isText && !options.padRows ? layouts : [])
    if (await mayHaveGap(layout, io, true)) return carefully();
  const read = new CsvRead(layouts, rows, typing, options, io, direct ? carefully : undefined);
  return hasEmptyRows && indexes.size > 1 ? read.prove() : read.guess();
}
