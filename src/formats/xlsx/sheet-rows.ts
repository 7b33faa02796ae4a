import { columnIndex } from "./values.ts";

/** A row of a sheet's XML, taken apart. */
export interface XmlRow {
  /** The attributes of the row's element, less its `spans`. */
  attributes: string;
  /** The XML of each cell, by column. */
  cells: string[];
}

const ROW = /<row\s[^>]*?\br=["'](\d+)/g;
const CELL = /<c\s[^>]*?(?:\/>|>.*?<\/c>)/gs;

export const cellStyle = (cell = ""): number | undefined =>
  Number(/^<c\b[^>]*?\ss=["'](\d+)/.exec(cell)?.[1]) || undefined;
export const hasFormula = (cell = ""): boolean => /<f[\s/>]/.test(cell);
export const hasConstant = (cell = ""): boolean => /<(v|t)\b[^>]*(?<!\/)>[^<]/.test(cell) && !hasFormula(cell);

export const rowXml = ({ attributes, cells }: XmlRow): string => `<row${attributes}>${cells.join("")}</row>`;

/**
 * A sheet's XML with the notes under `lastRow` moved down, as when rows are inserted. Numbers and formulas there may
 * be part of a calculation that refers to their place, so then nothing moves.
 */
export function withNotesMoved(xml: string, lastRow: number, by: number): string {
  const end = xml.lastIndexOf("</sheetData>");
  const start = xml.matchAll(ROW).find((match) => Number(match[1]) > lastRow)?.index ?? end;
  const below = xml.slice(start, end);
  const cells = below.match(CELL) ?? [];
  const isText = (cell: string): boolean => /^<c\b[^>]*\st=["'](s|inlineStr)["']/.test(cell);
  const filled = cells.filter((cell) => hasConstant(cell) || hasFormula(cell));
  if (by === 0 || filled.length === 0 || !filled.every(isText)) return xml;
  const moved = (references: string): string =>
    references.replace(/\d+/g, (row) => String(Number(row) > lastRow ? Number(row) + by : row));
  return (
    xml.slice(0, start) +
    below.replace(/(?<=<(?:row|c)\b[^>]*?\sr=["'])\w+/g, moved) +
    xml.slice(end).replace(/(?<=<(?:mergeCell|hyperlink)\b[^>]*?\sref=["'])[\w:]+/g, moved)
  );
}

/** Whether a sheet's XML is in the form that spreadsheet programs write. */
export const isUsualXml = (xml: string): boolean =>
  xml.includes("</sheetData>") && !/<(?:row|c)(?![^>]*\br=["'])[\s/>]/.test(xml);

/** The rows in a sheet's XML, for changing some from top to bottom while the others are copied. */
export class SheetRows {
  /** The XML after the rows. */
  readonly end: string;
  readonly #xml: string;
  readonly #starts = new Map<number, number>();
  readonly #numbers: number[];
  #next = 0;
  #copied = 0;

  /** The XML must pass `isUsualXml`. */
  constructor(whole: string) {
    const end = whole.lastIndexOf("</sheetData>");
    this.#xml = whole.slice(0, end).replace(/<dimension [^>]*\/>/, "");
    this.end = whole.slice(end);
    for (const match of this.#xml.matchAll(ROW)) this.#starts.set(Number(match[1]), match.index);
    this.#numbers = [...this.#starts.keys()];
  }

  get(number: number): XmlRow {
    const row: XmlRow = { attributes: ` r="${number}"`, cells: [] };
    if (!this.#starts.has(number)) return row;
    const element = /<row([^>]*?)(?:\/>|>(.*?)<\/row>)/sy;
    element.lastIndex = this.#starts.get(number)!;
    const [, attributes, content = ""] = element.exec(this.#xml)!;
    row.attributes = attributes!.replace(/\sspans=["'][^"']*["']/, "");
    for (const [cell] of content.matchAll(CELL)) row.cells[columnIndex(/\br=["'](\w+)/.exec(cell)![1]!)] = cell;
    return row;
  }

  #offset(): number {
    return this.#starts.get(this.#numbers[this.#next]!) ?? this.#xml.length;
  }

  /** The XML from where the last call ended up to this row, which is itself left out. */
  upTo(number: number): string {
    while (this.#numbers[this.#next]! < number) this.#next++;
    const xml = this.#xml.slice(this.#copied, this.#offset());
    if (this.#numbers[this.#next] === number) this.#next++;
    this.#copied = this.#offset();
    return xml;
  }
}
