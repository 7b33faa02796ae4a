import { writeArchive } from "../src/formats/xlsx/archive.ts";

const relation = (id, type, target) => `<Relationship Id="${id}" Type="http://x/${type}" Target="${target}"/>`;
export const words = (reference, text) => `<c r="${reference}" t="inlineStr"><is><t>${text}</t></is></c>`;
export const number = (reference, value, style = 0) => `<c r="${reference}" s="${style}"><v>${value}</v></c>`;
export const row = (at, ...cells) => `<row r="${at}">${cells.join("")}</row>`;

/** A workbook as another program would save it. Styles 1 to 6: date, timestamp, time, five digits, duration, amount. */
export async function saveWorkbook(path, rows, { properties = "", strings = "", after = "", table = "" } = {}) {
  const parts = {
    "[Content_Types].xml": '<Types><Override PartName="/xl/calcChain.xml" ContentType="x"/></Types>',
    "_rels/.rels": `<Relationships>${relation("r", "officeDocument", "xl/workbook.xml")}</Relationships>`,
    "xl/workbook.xml": `<x:workbook xmlns:x="x">${properties}<x:sheets><x:sheet name="R&amp;D" sheetId="1" r:id="rId1"/></x:sheets></x:workbook>`,
    "xl/_rels/workbook.xml.rels": `<Relationships>${relation("rId1", "worksheet", "/xl/one.xml")}${relation("rId2", "styles", "styles.xml")}${relation("rId3", "sharedStrings", "s.xml")}</Relationships>`,
    "xl/styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[$-409]d\\ mmm\\ yyyy\\ h:mm"/><numFmt numFmtId="165" formatCode="00000"/></numFmts><cellXfs count="7">${[0, 14, 164, 21, 165, 46, 4].map((id) => `<xf numFmtId="${id}"/>`).join("")}</cellXfs></styleSheet>`,
    "xl/s.xml": `<sst>${strings}</sst>`,
    "xl/one.xml": `<worksheet><sheetData>${rows.join("")}</sheetData>${after}</worksheet>`,
    "xl/calcChain.xml": "<calcChain/>",
    ...(table && {
      "xl/_rels/one.xml.rels": `<Relationships>${relation("rId1", "table", "table.xml")}</Relationships>`,
      "xl/table.xml": table,
    }),
  };
  await writeArchive(path, new Map(Object.entries(parts).map(([name, xml]) => [name, [xml]])));
  return path;
}
