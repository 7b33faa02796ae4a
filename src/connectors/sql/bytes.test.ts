import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../../../test/cli.ts";
import { copy, read, run, write } from "../../index.ts";

test.each(["a.sqlite", "a.duckdb"])(
  "bytes that went through CSV never come back to %s as their base64",
  async (name) => {
    const [database, file] = [name, "export.csv"].map((path) => join(tempFolder(), path));
    const rows = [{ id: 1, data: new Uint8Array([0, 255]) }];
    await run([write(rows, database, { table: "t" }), write(rows, file)]);
    await expect(run(copy(file, database, { table: "t", mode: "replace" }))).rejects.toMatchObject({
      row: 1,
      column: "data",
    });
    await run(copy(file, database, { table: "t", mode: "replace", schema: { data: "blob" } }));
    expect((await run(read(database))).results).toEqual(rows);
  },
);
