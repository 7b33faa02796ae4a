import { quoteName } from "../../common/quote.ts";
import type { Ambiguity } from "../../staging/ambiguous.ts";
import { spellingOf } from "../../staging/source-text.ts";
import type { Column, Table } from "../../staging/table.ts";
import { matches } from "../../types/convert.ts";
import { isNumeric, typeInfo } from "../../types/logical.ts";
import { uniqueNames } from "../../types/names.ts";
import { missingLineEnd, readPart } from "../bytes.ts";
import {
  type ExistingFile,
  type Format,
  type FormatContext,
  type LocalFile,
  quietly,
  type WriteRequest,
} from "../contract.ts";
import { asUtf8, writeTexts } from "../encoding.ts";
import { textKeys } from "../existing-columns.ts";
import { withoutOptions } from "../layout/header.ts";
import { unmergeable } from "../refuse.ts";
import { delimiterOf, guessLayout, type Layout } from "./layout.ts";
import type { Reading, SpellingChoice } from "./profile.ts";
import { readCsv, sampleInto } from "./read.ts";
import type { CsvRecord } from "./records.ts";
import { mayEndEarly, tableRecords } from "./rows.ts";
import { clockOf } from "./spellings.ts";
import { Typing } from "./typing.ts";
import { asText, type ColumnStyle, headerLine, markFor, type Style, withOwnText, writeText } from "./write.ts";

/** SQL by which `1/5/2024` and `01/05/2024` are one key, and so are `1.234,50` and `1234,5`. */
function plainKey(text: string, key: Column, { reading, doubt }: SpellingChoice, style: Style, label: string): string {
  if (doubt?.[0]?.spelling.order && ["date", "timestamp"].includes(typeInfo(key.type).kind)) {
    const why = `the dates in its key "${key.name}" could be day-first or month-first`;
    throw unmergeable(label, why, { column: key.name, hint: "Give the key as text, spelled as the file spells it." });
  }
  const numeric = isNumeric(key.type);
  const other = numeric && style.decimal === "," ? `replace(${text}, ',', '.')` : text;
  const { kind, pattern, plain } = reading?.spelling ?? {};
  if (kind !== "date" && !(numeric && plain)) return other;
  const spelled = plain ? `coalesce(${plain(text)}, ${text})` : `replace(${text}, 'T', ' ')`;
  return `(case when ${matches(text, pattern!)} then ${spelled} else ${other} end)`;
}

/** Ambiguous text may join a column whose own spelling settles it, or one that is text. */
function takesAmbiguous({ reading, doubt }: SpellingChoice, kind: Ambiguity, isKey: boolean): boolean {
  if (kind === "number") return !reading?.spelling.mark || (reading.spelling.mark === "," && reading.digits.scale > 0);
  const { spelling } = reading ?? doubt?.[0] ?? {};
  return spelling?.kind === "date" ? !!spelling.order : !isKey;
}

function columnStyle({ spelling, firstTimed = "", lettered, ending, digits }: Reading): ColumnStyle {
  const scale = spelling.mark && ending ? (digits.padded ? digits.leastScale : 0) : undefined;
  return { format: spelling.format, clock: clockOf(firstTimed), spaced: !!firstTimed && !lettered, scale };
}

/** The style that a file already has, down to its decimal mark, the scale of its numbers and the order of its dates. */
function styleIn(layout: Layout, choices: Map<string, SpellingChoice>, { decimal, spreadsheet }: WriteRequest): Style {
  const { delimiter, lineEnding, padded, file } = layout;
  const commas = choices.values().some(({ reading }) => reading?.spelling.mark === "," && reading.digits.scale > 0);
  const columns = new Map(choices.entries().map(([name, { reading }]) => [name, reading ? columnStyle(reading) : {}]));
  decimal ??= commas ? "," : ".";
  return { delimiter, lineEnding, padded, encoding: file.encoding, decimal, spreadsheet, columns };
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
  const typing = new Typing(names, [layout], { decimal: options.decimal });
  sampleInto(typing, [layout], [[...names.keys()]], notes[0] && [notes[0].line - 1]);
  const choices = new Map(typing.choices().map((choice, index) => [names[index]!, choice]));
  const style = styleIn(layout, choices, options);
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
    for (const [name, column] of style.columns!) if (spellingOf(table, name)) column.scale = undefined;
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
    takesAmbiguous: (name, kind, isKey) => takesAmbiguous(choices.get(name) ?? {}, kind, isKey),
    plainKey: (text, key) => plainKey(text, key, choices.get(key.name) ?? {}, style, file.label),
    // Quotes in new rows would be misread in a file whose own quotes are ordinary characters.
    tail: layout.quote && notes.length === 0 ? tail : undefined,
    async rewrite(table, path) {
      const count = await writeText(table, above(table), { ...file, path }, style, io);
      const below = notes.map(({ raw, ending }) => raw + ending);
      if (notes.length > 0) await writeTexts({ ...file, path }, below, style.encoding, "a");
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
      const { encoding, decimal, spreadsheet, lineEnding = "\n" } = options;
      const delimiter = delimiterOf(options.delimiter) ?? (/\.psv(\.gz)?$/i.test(file.label) ? "|" : usual);
      const style = { delimiter, lineEnding, encoding, decimal, spreadsheet };
      const names = table.columns.map(({ name, key }) => key || name);
      const header = options.header === false || names.length === 0 ? "" : headerLine(names, style);
      return writeText(asText(withOwnText(table, style), style), markFor(style) + header, file, style, io);
    },
  };
}
