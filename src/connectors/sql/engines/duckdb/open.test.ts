import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../../../../test/cli.ts";

test("writes to several DuckDB files at once all arrive", async () => {
  const pipeline = `import { sql, write } from "kirke";
    export const written = Array.from({ length: 24 }, (_, at) =>
      write(sql\`from range(\${at % 3 ? 10 : 200_000})\`, \`\${at % 3}.duckdb\`, { table: \`t\${at}\`, mode: "append" }));`;
  const cwd = tempFolder({ "p.ts": pipeline });
  expect(await kirke(["p.ts"], { cwd })).toMatchObject({ code: 0 });
  expect((await kirke(["copy", "1.duckdb", "1.sqlite"], { cwd })).stderr.match(/Wrote 10 rows/g)).toHaveLength(8);
});
