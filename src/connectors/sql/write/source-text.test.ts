import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { needsOf, testDatabases } from "../../../../test/databases.ts";
import { describeWith } from "../../../../test/servers/server.ts";
import { fileConnector } from "../../file/connector.ts";
import { parseLocation } from "../../parse-location.ts";

const { fresh, folder } = testDatabases();

for (const engine of ["sqlite", "duckdb", "postgres", "mysql"]) {
  describeWith(needsOf[engine], `a merge on a text key in ${engine}`, () => {
    test.each([
      ["25/03/2024", "2024-03-25", { dateFormat: "DD/MM/YYYY" }],
      ["3,10", "3.10", { decimal: "," }],
      ["1,234", "1234", { decimal: "." }],
    ])("finds the file's %s in the spelling that the table has", async (local, usual, options) => {
      const csv = join(folder, `${engine}.csv`);
      writeFileSync(csv, `k;v\n${local};2\n`);
      const rows = (io) => fileConnector.read(parseLocation(csv), { delimiter: ";", ...options }, io);
      for (const key of [local, usual]) {
        const db = await fresh(engine, [
          "create table t (k varchar(20) primary key, v integer)",
          `insert into t values ('${key}', 1)`,
        ]);
        await db.write(rows, { table: "t", mode: "merge" });
        expect(await db.query("select * from t")).toEqual([[key, 2]]);
      }
    });
  });
}
