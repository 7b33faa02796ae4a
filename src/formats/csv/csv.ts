import type { Io, WriteRequest } from "../../connectors/connector.ts";
import { quoteName } from "../../staging/quote.ts";
import { type Table, uniqueNames } from "../../staging/table.ts";
import { missingLineEnd, readPart } from "../bytes.ts";
import { asUtf8 } from "../encoding.ts";
import type { ExistingFile, Format, LocalFile } from "../format.ts";
import { guessLayout, type Layout } from "./layout.ts";
import { readCsv, sampleInto } from "./read.ts";
import { Typing } from "./typing.ts";
import { asText, headerLine, markFor, type Style, styleOf, writeText } from "./write.ts";

/** The style that a file already has, down to its decimal mark and the order of its dates. */
function styleIn(layout: Layout, names: readonly string[], options: WriteRequest): Style {
  const typing = new Typing(names, layout, { decimal: options.decimal });
  sampleInto(typing, [layout], [[...names.keys()]]);
  const tallies = typing.choices().map(({ tally }) => tally);
  const commas = tallies.some((tally) => tally?.spelling.mark === "," && tally.scale > 0);
  return {
    delimiter: layout.delimiter,
    lineEnding: layout.lineEnding,
    encoding: layout.file.encoding,
    decimal: options.decimal ?? (commas ? "," : "."),
    spreadsheet: options.spreadsheet,
    dateFormat: (name) => tallies[names.indexOf(name)]?.spelling.format,
  };
}

async function open(file: LocalFile, usual: string, options: WriteRequest, io: Io): Promise<ExistingFile | undefined> {
  const { delimiter, header, encoding } = options;
  const reading = { delimiter, header, encoding, inferTypes: false, keepEmptyRows: true };
  const layout = guessLayout(await asUtf8(file, encoding, io), usual, reading, io);
  if (layout.names.length === 0) return undefined;
  const names = uniqueNames(layout.names);
  const style = styleIn(layout, names, options);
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
  const tail: ExistingFile["tail"] = (table, path) =>
    writeText(inOrder(adapt(table)), missingLineEnd(layout.file.path, style.lineEnding), { ...file, path }, style, io);
  return {
    names,
    byOrder: !layout.header,
    table: () => readCsv([file], usual, reading, io),
    adapt,
    // Quotes in new rows would be misread in a file whose own quotes are ordinary characters.
    tail: layout.quote ? tail : undefined,
    rewrite: (table, path) => writeText(table, above(table), { ...file, path }, style, io),
  };
}

/** CSV, with the delimiter that its extension suggests. */
export function delimited(usual: string): Format {
  return {
    read: (files, options, io) => readCsv(files, usual, options, io),
    open: (file, options, io) => open(file, usual, options, io),
    write(table, file, options, io) {
      const style = styleOf(options, /\.psv(\.gz)?$/i.test(file.label) ? "|" : usual);
      const names = table.columns.map(({ name }) => name);
      const header = options.header === false || names.length === 0 ? "" : headerLine(names, style);
      return writeText(asText(table, style), markFor(style) + header, file, style, io);
    },
  };
}
