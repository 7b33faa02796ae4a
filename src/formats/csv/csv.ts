import { KirkeError } from "../../common/error.ts";
import type { Ambiguity } from "../../staging/ambiguous.ts";
import { quoteName, quoteText } from "../../staging/quote.ts";
import { spellingOf } from "../../staging/source-text.ts";
import type { Column, Table } from "../../staging/table.ts";
import { isNumeric, typeInfo } from "../../types/logical.ts";
import { uniqueNames } from "../../types/names.ts";
import { missingLineEnd, readPart, writeChunks } from "../bytes.ts";
import {
  type ExistingFile,
  type Format,
  type FormatContext,
  type LocalFile,
  quietly,
  type WriteRequest,
} from "../contract.ts";
import { asUtf8, encoded } from "../encoding.ts";
import { textKeys } from "../existing-columns.ts";
import { withoutOptions } from "../layout/header.ts";
import { guessLayout, type Layout } from "./layout.ts";
import type { SpellingChoice } from "./profile.ts";
import { readCsv, sampleInto } from "./read.ts";
import type { CsvRecord } from "./records.ts";
import { mayEndEarly, tableRecords } from "./rows.ts";
import { clockOf } from "./spellings.ts";
import { Typing } from "./typing.ts";
import { asText, headerLine, markFor, type Style, styleOf, withOwnText, writeText } from "./write.ts";

/** How the file's first rows spell each column. */
function choicesIn(
  layout: Layout,
  names: readonly string[],
  notes: readonly CsvRecord[],
  { decimal }: WriteRequest,
): SpellingChoice[] {
  const typing = new Typing(names, [layout], { decimal });
  sampleInto(typing, [layout], [[...names.keys()]], notes[0] && [notes[0].line - 1]);
  return typing.choices();
}

/** SQL by which `1/5/2024` and `01/05/2024` are one key, and so are `1.234,50` and `1234,5`. */
function plainKey(text: string, key: Column, { reading, doubt }: SpellingChoice, style: Style, label: string): string {
  if (doubt?.[0]?.spelling.order && ["date", "timestamp"].includes(typeInfo(key.type).kind)) {
    throw new KirkeError(
      "data",
      `cannot merge into ${label}: the dates in its key "${key.name}" could be day-first or month-first`,
      {
        column: key.name,
        hint: "Give the key as text, spelled as the file spells it.",
      },
    );
  }
  const numeric = isNumeric(key.type);
  const other = numeric && style.decimal === "," ? `replace(${text}, ',', '.')` : text;
  const { kind, pattern, plain } = reading?.spelling ?? {};
  if (kind !== "date" && !(numeric && plain)) return other;
  const spelled = plain ? `coalesce(${plain(text)}, ${text})` : `replace(${text}, 'T', ' ')`;
  return `(case when regexp_full_match(${text}, ${quoteText(pattern!)}) then ${spelled} else ${other} end)`;
}

/** Ambiguous text may join a column whose own spelling settles it, or one that is text. */
function takesAmbiguous({ reading, doubt }: SpellingChoice, kind: Ambiguity, isKey: boolean): boolean {
  if (kind === "number") return !reading?.spelling.mark || (reading.spelling.mark === "," && reading.digits.scale > 0);
  const { spelling } = reading ?? doubt?.[0] ?? {};
  return spelling?.kind === "date" ? !!spelling.order : !isKey;
}

/** The style that a file already has, down to its decimal mark, the scale of its numbers and the order of its dates. */
function styleIn(
  layout: Layout,
  names: readonly string[],
  choices: readonly SpellingChoice[],
  options: WriteRequest,
): Style {
  const readings = choices.map(({ reading }) => reading);
  const commas = readings.some((reading) => reading?.spelling.mark === "," && reading.digits.scale > 0);
  return {
    delimiter: layout.delimiter,
    lineEnding: layout.lineEnding,
    encoding: layout.file.encoding,
    decimal: options.decimal ?? (commas ? "," : "."),
    spreadsheet: options.spreadsheet,
    padded: layout.padded,
    dateFormat: (name) => readings[names.indexOf(name)]?.spelling.format,
    clock: (name) => clockOf(readings[names.indexOf(name)]?.firstTimed ?? ""),
    spaced(name) {
      const { firstTimed, lettered } = readings[names.indexOf(name)] ?? {};
      return !!firstTimed && !lettered;
    },
    scale(name) {
      const reading = readings[names.indexOf(name)];
      if (!reading?.spelling.mark || !reading.ending) return undefined;
      return reading.digits.padded ? reading.digits.leastScale : 0;
    },
  };
}

/** The lines under a file's table, which stay under it when rows are added. */
async function notesIn(layout: Layout, io: FormatContext): Promise<CsvRecord[]> {
  if (!mayEndEarly(layout)) return [];
  const batches = tableRecords(layout, quietly(io));
  let next = await batches.next();
  while (!next.done) next = await batches.next();
  return next.value;
}

async function open(
  file: LocalFile,
  usual: string,
  options: WriteRequest,
  io: FormatContext,
): Promise<ExistingFile | undefined> {
  const { delimiter, header, encoding } = options;
  const reading = { delimiter, header, encoding, inferTypes: false, keepEmptyRows: true };
  const layout = guessLayout(await asUtf8(file, encoding, io), usual, reading, io);
  if (layout.names.length === 0) return undefined;
  const names = uniqueNames(layout.names);
  const notes = await notesIn(layout, io);
  const choices = choicesIn(layout, names, notes, options);
  const style = styleIn(layout, names, choices, options);
  const adapt = (table: Table): Table => asText(table, style);
  const inOrder = (table: Table): Table => {
    const given = new Set(table.columns.map(({ name }) => name));
    const list = names.map((name) => `${given.has(name) ? quoteName(name) : "null::VARCHAR"} as ${quoteName(name)}`);
    return { columns: names.map((name) => ({ name, type: "VARCHAR" })), sql: `select ${list} from (${table.sql})` };
  };
  const above = (table: Table): string => {
    const head = readPart(layout.file.path, 0, layout.body.offset).bytes.toString();
    const mark = layout.file.encoding ? markFor(style) : "";
    if (!layout.header) return mark + head;
    const added = table.columns.slice(names.length).map(({ name }) => name);
    const more = added.length > 0 ? style.delimiter + headerLine(added, style) : style.lineEnding;
    return mark + head.replace(/(\r\n?|\n)$/, "") + more;
  };
  /** The keys of a merge match by value. They match as written where the file's column is text, as 1.1 and 1.10 make it. */
  const asWritten = async (table: Table): Promise<Table> => {
    // Another CSV file's numbers keep their own scale, since 3.1 may not mean 3.10.
    const { scale } = style;
    style.scale = (name) => (spellingOf(table, name) ? undefined : scale!(name));
    const keys = options.mode === "merge" ? [options.key!].flat() : [];
    const mayDiffer = ({ name, type }: Column): boolean => {
      const spelling = keys.includes(name) && spellingOf(table, name);
      return !!spelling && (!!spelling.local || /^(DECIMAL|DOUBLE)/.test(type));
    };
    if (!table.columns.some(mayDiffer)) return withOwnText(table, style, keys);
    const guessed = await readCsv([file], usual, { ...reading, inferTypes: true }, quietly(io));
    const old = (await guessed.prove?.()) ?? guessed;
    return withOwnText(table, style, keys, await textKeys(io.staging, table, keys, old));
  };
  const tail: ExistingFile["tail"] = (table, path) =>
    writeText(inOrder(adapt(table)), missingLineEnd(layout.file.path, style.lineEnding), { ...file, path }, style, io);
  return {
    names,
    byOrder: !layout.header,
    table: () => readCsv([file], usual, reading, io),
    adapt,
    asWritten,
    takesAmbiguous: (name, kind, isKey) => takesAmbiguous(choices[names.indexOf(name)] ?? {}, kind, isKey),
    plainKey: (text, key) => plainKey(text, key, choices[names.indexOf(key.name)] ?? {}, style, file.label),
    // Quotes in new rows would be misread in a file whose own quotes are ordinary characters.
    tail: layout.quote && notes.length === 0 ? tail : undefined,
    async rewrite(table, path) {
      const count = await writeText(table, above(table), { ...file, path }, style, io);
      const below = notes.map(({ raw, ending }) => raw + ending);
      if (notes.length > 0) await writeChunks(path, [encoded(below, style.encoding, file.label)], "a");
      return count;
    },
  };
}

/** CSV, with the delimiter that its extension suggests. */
export function delimited(usual: string): Format {
  return {
    read: (files, options, io) => readCsv(files, usual, options, io),
    open: (file, options, io) => open(file, usual, options, io).catch(withoutOptions),
    async write(table, file, options, io) {
      const style = styleOf(options, /\.psv(\.gz)?$/i.test(file.label) ? "|" : usual);
      const names = table.columns.map(({ name }) => name);
      const header = options.header === false || names.length === 0 ? "" : headerLine(names, style);
      return writeText(asText(withOwnText(table, style), style), markFor(style) + header, file, style, io);
    },
  };
}
