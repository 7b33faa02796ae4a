import { posix } from "node:path";
import type { FormatContext, LocalFile } from "../contract.ts";
import { unreadable } from "../refuse.ts";
import { type Archive, withArchive } from "./archive.ts";
import { type NumberFormat, numberFormat, unescapeCell } from "./values.ts";
import { elementsOf, scanXml, type XmlHandlers } from "./xml.ts";

export interface Sheet {
  name: string;
  part: string;
  hidden: boolean;
}

/** The parts of a workbook, and what all of its sheets share. */
export interface Workbook {
  archive: Archive;
  part: string;
  sheets: Sheet[];
  /** The names of charts count as taken, and so do their ids. */
  taken: { name: string; id: number }[];
  stringsPart?: string;
  stylesPart?: string;
  /** Dates count from 1904, as on early Macs. */
  from1904: boolean;
  /**
   * What the saved values of formulas are worth. A library that calculates nothing saves `placeholders` and asks for a
   * calculation on opening. A workbook that was changed after its last calculation is `stale`.
   */
  formulaValues: "calculated" | "placeholders" | "stale";
}

const isTrue = (attribute?: string): boolean => attribute === "1" || attribute === "true";

export const relationsPart = (part: string): string =>
  posix.join(posix.dirname(part), "_rels", `${posix.basename(part)}.rels`);

async function relationsOf(archive: Archive, part: string): Promise<{ id: string; type: string; part: string }[]> {
  const elements = await elementsOf(archive, relationsPart(part), ["Relationship"]);
  return elements.map(({ attributes: { Id: id = "", Type = "", Target = "" } }) => ({
    id,
    type: posix.basename(Type),
    part: posix.resolve("/", posix.dirname(part), Target).slice(1),
  }));
}

/** The relations of a sheet, which need have none. */
export const linksOf = async (archive: Archive, part: string): ReturnType<typeof relationsOf> =>
  archive.has(relationsPart(part)) ? relationsOf(archive, part) : [];

export function withWorkbook<T>(file: LocalFile, io: FormatContext, use: (book: Workbook) => Promise<T>): Promise<T> {
  return withArchive(file, io, async (archive) => use(await openWorkbook(archive)));
}

async function openWorkbook(archive: Archive): Promise<Workbook> {
  const part =
    (await relationsOf(archive, "")).find(({ type }) => type === "officeDocument")?.part ?? "xl/workbook.xml";
  if (!part.endsWith(".xml")) throw unreadable(archive.label, "it is a binary workbook", "Save it as .xlsx.");
  const relations = await relationsOf(archive, part);
  const elements = await elementsOf(archive, part, ["sheet", "workbookPr", "calcPr"]);
  const listed = elements.filter(({ name }) => name === "sheet").map(({ attributes }) => attributes);
  const partOf = (wanted: string): string | undefined =>
    relations.find(({ type, part }) => type === wanted && archive.has(part))?.part;
  const { fullCalcOnLoad, calcCompleted } = elements.find(({ name }) => name === "calcPr")?.attributes ?? {};
  return {
    archive,
    part,
    sheets: listed.flatMap(({ name = "", id, state = "visible" }) => {
      const relation = relations.find((one) => one.id === id && one.type === "worksheet");
      return relation ? { name, part: relation.part, hidden: state !== "visible" } : [];
    }),
    taken: listed.map(({ name = "", sheetId }) => ({ name, id: Number(sheetId) || 0 })),
    stringsPart: partOf("sharedStrings"),
    stylesPart: partOf("styles"),
    from1904: elements.some(({ attributes }) => isTrue(attributes.date1904)),
    formulaValues:
      calcCompleted && !isTrue(calcCompleted) ? "stale" : isTrue(fullCalcOnLoad) ? "placeholders" : "calculated",
  };
}

/** Sheet names ignore case. */
export const sheetNamed = ({ sheets }: Workbook, name: string): Sheet | undefined =>
  sheets.find((sheet) => sheet.name.toLowerCase() === name.toLowerCase());

/** The number format of each cell style. */
export async function formatsOf({ archive, stylesPart }: Workbook): Promise<NumberFormat[]> {
  const elements = stylesPart ? await elementsOf(archive, stylesPart, ["numFmt", "xf"]) : [];
  const within = (parent: string): Record<string, string>[] =>
    elements.filter((element) => element.parent === parent).map(({ attributes }) => attributes);
  const codes = new Map(within("numFmts").map(({ numFmtId, formatCode }) => [numFmtId, formatCode]));
  return within("cellXfs").map(({ numFmtId }) => numberFormat(Number(numFmtId), codes.get(numFmtId)));
}

/** Gathers the text of a cell or a shared string from its runs, less the reading aids of Japanese text. */
export function richText(): Required<XmlHandlers> & { take(): string } {
  let [gathered, inText, inAid] = ["", false, false];
  return {
    open(name) {
      if (name === "t") inText = !inAid;
      else if (name === "rPh") inAid = true;
    },
    close(name) {
      if (name === "t") inText = false;
      else if (name === "rPh") inAid = false;
    },
    text(text) {
      if (inText) gathered += text;
    },
    take() {
      const text = unescapeCell(gathered);
      gathered = "";
      return text;
    },
  };
}

export async function sharedStringsOf({ archive, stringsPart }: Workbook): Promise<string[]> {
  const strings: string[] = [];
  const rich = richText();
  const close = (name: string): unknown => (name === "si" ? strings.push(rich.take()) : rich.close(name));
  if (stringsPart) await Array.fromAsync(scanXml(archive, stringsPart, { ...rich, close }, 2 ** 29));
  return strings;
}
