import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kirke, root, tempFolder } from "../test/cli.ts";
import { testFiles } from "../test/files.ts";

const { read } = testFiles();

test("a German export becomes a workbook and an archive, and a second run changes neither", async () => {
  const cwd = tempFolder();
  const args = [join(root, "pipelines/sales-report.ts"), "--from", join(root, "fixtures/sales-export.csv")];
  const archive = join(cwd, "out/sales.parquet");
  expect(await kirke(args, { cwd })).toMatchObject({ code: 0, stderr: expect.stringContaining("geschlossen") });
  const before = readFileSync(archive);
  expect(await kirke(args, { cwd })).toMatchObject({ code: 0 });
  expect(readFileSync(archive)).toEqual(before);
  expect((await read(archive)).rows.map(({ Datum }) => Datum)).toEqual(["2024-04-03", "2024-04-25", "2024-04-27"]);
  expect((await read(join(cwd, "out/sales.xlsx"), { sheet: "Totals" })).rows).toEqual([
    { PLZ: "01067", Filiale: "Dresden", Umsatz: 3234.6, Kunden: 99 },
    { PLZ: "50667", Filiale: "Köln", Umsatz: 987.05, Kunden: 37 },
  ]);
});
