import { readFileSync } from "node:fs";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { testFiles } from "../../test/files.ts";

const { parse, file, write, read } = testFiles();
const saved = (lines, encoding) => iconv.encode(`${lines.join("\n")}\n`, encoding);

test.for([
  ["iso-8859-7", ["όνομα,πόλη", "Γιώργος,Αθήνα", "Μαρία,Θεσσαλονίκη", "Άννα,Πάτρα"]],
  ["windows-1251", ["имя,город", "Иван,Москва", "Мария,Новосибирск", "Ольга,Казань"]],
  ["windows-1252", ["Größe,Preis", "mittel,12 €", "groß,15 €"]],
  [
    "windows-1250",
    ["Položka,Částka,Zpráva pro příjemce,Důvod neprovedení", "nájem,sto,Referenční číslo účtu,není uveden"],
  ],
  ["windows-1252", ["Bjørn,Kjærstad", "Åse,José"]],
])("a short file in %s is read, and the notice quotes a word", async ([encoding, lines]) => {
  const { rows, notices } = await parse("a.csv", saved(lines, encoding));
  expect([Object.keys(rows[0]), ...rows.map(Object.values)].map(String)).toEqual(lines);
  expect(notices).toEqual([expect.stringContaining(`which gives "${lines[0].split(",")[0]}"`)]);
});

test.for([
  ["macintosh", "Chloë", "Chlo‘"],
  ["cp850", "José", "Jos‚"],
])("a wrong guess at a word in %s shows in the notice, and `encoding` mends it", async ([encoding, name, guessed]) => {
  const content = saved(["id,name", `1,${name}`], encoding);
  expect((await parse("a.csv", content)).notices).toEqual([expect.stringContaining(`"${guessed}". \`encoding\``)]);
  expect(await parse("a.csv", content, { encoding })).toMatchObject({ rows: [{ name }], notices: [] });
});

test("UTF-8 with a broken byte is refused", async () => {
  const content = Buffer.concat([Buffer.from(`name\n${"José Müller\n".repeat(20)}`), Buffer.from([0xff, 10])]);
  await expect(parse("a.csv", content)).rejects.toThrow("line 22: the text is not valid UTF-8");
});

test.for([
  ["a.json", '[{"id":1,"name":"Åse"}]'],
  ["a.jsonl", '{"id":1,"name":"Åse"}'],
  ["a.yaml", "- id: 1\n  name: Åse"],
  ["a.geojson", '{"type":"FeatureCollection","features":[{"id":1,"name":"Åse"}]}'],
])("a merge into %s keeps its encoding and its byte-order mark", async ([name, content]) => {
  for (const [encoding, mark] of [
    ["utf-16le", "\uFEFF"],
    ["utf-8", "\uFEFF"],
    ["windows-1252", ""],
  ]) {
    const path = file(name, saved([mark + content], encoding));
    await write([{ id: 2, name: "José" }], path, { mode: "merge", key: "id" });
    const merged = iconv.decode(readFileSync(path), encoding, { stripBOM: false });
    expect(merged).toMatch(new RegExp(`^${mark}[-[{].*Åse.*José`, "s"));
    expect((await read(path)).rows.map((row) => row.name)).toEqual(["Åse", "José"]);
  }
});
