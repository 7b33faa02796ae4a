import { posix } from "node:path";
import { KirkeError } from "../../common/error.ts";
import type { Chunks } from "../bytes.ts";
import { writeArchive } from "./archive.ts";
import { MAIN_NAMESPACE, type SheetGrid, type TimeKind, XML_DECLARATION } from "./sheet-xml.ts";
import { relationsPart, type Sheet, type Workbook } from "./workbook.ts";
import { encodeXml } from "./xml.ts";

const TYPES = "[Content_Types].xml";
const PACKAGE = "http://schemas.openxmlformats.org/package/2006";
const RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const SPREADSHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml";

const blankWorkbook = {
  [TYPES]: `<Types xmlns="${PACKAGE}/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/><Override PartName="/xl/workbook.xml" ContentType="${SPREADSHEET}.sheet.main+xml"/></Types>`,
  "_rels/.rels": `<Relationships xmlns="${PACKAGE}/relationships"><Relationship Id="rId1" Type="${RELATIONS}/officeDocument" Target="xl/workbook.xml"/></Relationships>`,
  "xl/workbook.xml": `<workbook xmlns="${MAIN_NAMESPACE}" xmlns:r="${RELATIONS}"><sheets></sheets></workbook>`,
  "xl/_rels/workbook.xml.rels": `<Relationships xmlns="${PACKAGE}/relationships"></Relationships>`,
};

const blankStyles = `<styleSheet xmlns="${MAIN_NAMESPACE}"><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts><fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills><borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders><cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs><cellXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/></cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`;

/** Excel's built-in formats, which show in the reader's own locale. */
const timeFormats: Record<TimeKind, number> = { date: 14, timestamp: 22, time: 21 };

/** Changes to a workbook, or to a blank one. The parts that it does not touch are copied as they are. */
export class WorkbookEdit {
  readonly #workbook: Workbook | undefined;
  readonly #main: string;
  readonly #texts = new Map<string, string>();
  readonly #label: string;

  constructor(label: string, workbook?: Workbook) {
    this.#label = label;
    this.#workbook = workbook;
    this.#main = workbook?.part ?? "xl/workbook.xml";
    if (!workbook)
      for (const [part, xml] of Object.entries(blankWorkbook)) this.#texts.set(part, XML_DECLARATION + xml);
  }

  async #text(part: string): Promise<string> {
    return this.#texts.get(part) ?? this.#workbook!.archive.text(part);
  }

  async change(part: string, change: (xml: string) => string): Promise<void> {
    this.#texts.set(part, change(await this.#text(part)));
  }

  /** Adds an element at the end of its parent, with the parent's namespace prefix. */
  #insert(part: string, parent: string, element: string): Promise<void> {
    const end = new RegExp(`</(\\w+:)?${parent}>`);
    return this.change(part, (xml) => {
      if (!end.test(xml)) throw new KirkeError("data", `cannot write ${this.#label}: its ${part} has no ${parent}`);
      return xml.replace(end, (closing, prefix = "") => `<${prefix}${element}/>${closing}`);
    });
  }

  /** Registers a new part with the workbook, and gives the id of that relation. */
  async #relate(part: string, type: string): Promise<string> {
    const relations = await this.#text(relationsPart(this.#main));
    let number = 1;
    while (new RegExp(`["']rId${number}["']`).test(relations)) number++;
    const target = posix.relative(posix.dirname(`/${this.#main}`), `/${part}`);
    await this.#insert(TYPES, "Types", `Override PartName="/${part}" ContentType="${SPREADSHEET}.${type}+xml"`);
    const relation = `Relationship Id="rId${number}" Type="${RELATIONS}/${type}" Target="${target}"`;
    await this.#insert(relationsPart(this.#main), "Relationships", relation);
    return `rId${number}`;
  }

  async addSheet(name: string): Promise<Sheet> {
    const taken = this.#workbook?.taken ?? [];
    const isValid = /^(?!')[^\\/?*[\]:\p{Cc}]+(?<!')$/u.test(name) && name.length <= 31;
    if (!isValid || taken.some((one) => one.name.toLowerCase() === name.toLowerCase()))
      throw new KirkeError("usage", `cannot write ${this.#label}: "${name}" cannot name a new sheet`, {
        hint: "Use 1 to 31 characters, and none of \\ / ? * [ ] :",
      });
    let id = Math.max(0, ...taken.map((one) => one.id)) + 1;
    while (this.#workbook?.archive.has(`xl/worksheets/sheet${id}.xml`)) id++;
    const part = `xl/worksheets/sheet${id}.xml`;
    const relation = await this.#relate(part, "worksheet");
    const element = `sheet name="${encodeXml(name)}" sheetId="${id}" r:id="${relation}" xmlns:r="${RELATIONS}"`;
    await this.#insert(this.#main, "sheets", element);
    return { name, part, hidden: false };
  }

  /** The cell styles for dates and times, which are added unless an earlier write did so. */
  async #timeStyles(): Promise<Record<TimeKind, number>> {
    const part = this.#workbook?.stylesPart ?? "xl/styles.xml";
    if (!this.#workbook?.stylesPart) {
      this.#texts.set(part, XML_DECLARATION + blankStyles);
      await this.#relate(part, "styles");
    }
    const list = async (): Promise<string[]> =>
      /<(?:\w+:)?cellXfs\b.*cellXfs>/s.exec(await this.#text(part))?.[0].match(/(?<=<(?:\w+:)?)xf\b[^>]*/g) ?? [];
    const styles = { ...timeFormats };
    for (const [kind, format] of Object.entries(timeFormats)) {
      const element = `xf numFmtId="${format}" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"`;
      if (!(await list()).includes(`${element}/`)) await this.#insert(part, "cellXfs", element);
      styles[kind as TimeKind] = (await list()).indexOf(`${element}/`);
    }
    const { length } = await list();
    await this.change(part, (xml) => xml.replace(/(cellXfs count=")\d+/, `$1${length}`));
    return styles;
  }

  async grid(positions: readonly number[], firstRow: number): Promise<SheetGrid> {
    const from1904 = !!this.#workbook?.from1904;
    return { label: this.#label, positions, firstRow, styles: await this.#timeStyles(), from1904 };
  }

  /** Writes the workbook with new content for one sheet. Unless that `keepsLinks`, its charts and notes go with the old. */
  async save(path: string, sheet: Sheet, content: Chunks, keepsLinks: boolean): Promise<void> {
    // The chain lists every cell with a formula. A stale one makes Excel repair the file, and a missing one is rebuilt.
    const unchained = (xml: string): string => xml.replace(/<[^<>]*calcChain[^<>]*\/>/g, "");
    await this.change(TYPES, unchained);
    await this.change(relationsPart(this.#main), unchained);
    const recalculated = (_: string, start: string, rest: string): string =>
      `${start} fullCalcOnLoad="1" calcCompleted="0"${rest.replace(/\s(fullCalcOnLoad|calcCompleted)=\S\w*\S/g, "")}`;
    if (this.#workbook?.formulaValues !== "placeholders")
      await this.change(this.#main, (xml) => xml.replace(/(<(?:\w+:)?calcPr)\b([^>]*)/, recalculated));
    const parts = new Map<string, Chunks>([...this.#texts].map(([part, xml]) => [part, [xml]]));
    parts.set(sheet.part, content);
    const replaced = new Set(
      [...parts.keys(), ...(keepsLinks ? [] : [relationsPart(sheet.part)])].map((part) => part.toLowerCase()),
    );
    const archive = this.#workbook?.archive;
    for (const name of archive?.names ?? [])
      if (!replaced.has(name.toLowerCase()) && !name.endsWith("calcChain.xml")) parts.set(name, archive!.bytes(name));
    await writeArchive(path, parts);
  }
}
