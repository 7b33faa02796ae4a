import { expect, test } from "vitest";
import { needsOf, testDatabases } from "../../../../../test/databases.ts";
import { describeWith } from "../../../../../test/servers/server.ts";

const { fresh } = testDatabases();

for (const variant of ["mysql", "mysql, newest"]) {
  describeWith(needsOf[variant], variant, () => {
    test("appends that end together remove their marks, and the table of marks", async () => {
      const tables = ["a", "b", "c", "d", "e", "f"];
      const db = await fresh(
        variant,
        tables.map((name) => `create table ${name} (id int)`),
      );
      for (let round = 0; round < 10; round++) {
        await Promise.all(tables.map((table) => db.write([{ id: round }], { table, mode: "append" })));
        expect((await db.query("show tables")).flat()).toEqual(tables);
      }
    });
  });
}
