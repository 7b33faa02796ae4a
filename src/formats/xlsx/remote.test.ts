import { expect, test } from "vitest";
import { needsS3, testS3 } from "../../../test/servers/s3.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { read, run, write } from "../../index.ts";

describeWith(needsS3, "a workbook on S3", () => {
  const s3 = testS3();

  test("gets a sheet for each named table, and keeps its others", async () => {
    const url = `s3://${s3.bucket}/report.xlsx`;
    await run({ saved: write({ a: [{ n: 1 }], b: [{ n: 2 }] }, url) });
    await run({ saved: write({ b: [{ n: 3 }], c: [{ n: 4 }] }, url) });
    const { results } = await run(["a", "b", "c"].map((sheet) => read(url, { sheet })));
    expect(results).toEqual([[{ n: 1 }], [{ n: 3 }], [{ n: 4 }]]);
  });
});
