import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { testFiles } from "../../test/files.ts";

const { parse } = testFiles();
const saved = (names, encoding) =>
  iconv.encode(`id,name\n${names.map((name, id) => `${id},${name}\n`).join("")}`, encoding);

test.for([
  ["iso-8859-7", ["Αθήνα", "Θεσσαλονίκη", "Πάτρα"]],
  ["windows-1251", ["Москва", "Новосибирск", "Казань"]],
  ["windows-1252", ["Bjørn", "Kjærstad"]],
  ["windows-1252", ["Åse", "José"]],
])("a short file in %s is read, and the notice quotes a word", async ([encoding, names]) => {
  const { rows, notices } = await parse("a.csv", saved(names, encoding));
  expect(rows.map(({ name }) => name)).toEqual(names);
  expect(notices).toEqual([expect.stringContaining(`which gives "${names[0]}"`)]);
});

test("a wrong guess shows in the notice, and `encoding` mends it", async () => {
  const content = saved(["Ann", "Chloë"], "macintosh");
  expect((await parse("a.csv", content)).notices).toEqual([expect.stringMatching(/"Chlo‘"\. `encoding`/)]);
  expect(await parse("a.csv", content, { encoding: "macintosh" })).toMatchObject({
    rows: [{ name: "Ann" }, { name: "Chloë" }],
    notices: [],
  });
});
