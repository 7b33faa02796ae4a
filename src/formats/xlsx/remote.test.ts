import { expect, onTestFinished, test, vi } from "vitest";
import { findProgram } from "../../../test/servers/programs.ts";
import { startS3 } from "../../../test/servers/s3.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { read, run, write } from "../../index.ts";

describeWith({ "weed (SeaweedFS)": findProgram("weed") }, "a workbook on S3", () => {
  test("gets a sheet for each named table, and keeps its others", { timeout: 150_000 }, async () => {
    const s3 = await startS3();
    onTestFinished(() => s3.stop());
    for (const [name, value] of Object.entries(s3.env)) vi.stubEnv(name, value);
    const url = `s3://${s3.bucket}/report.xlsx`;
    await run({ saved: write({ a: [{ n: 1 }], b: [{ n: 2 }] }, url) });
    await run({ saved: write({ b: [{ n: 3 }], c: [{ n: 4 }] }, url) });
    const { results } = await run(["a", "b", "c"].map((sheet) => read(url, { sheet })));
    expect(results).toEqual([[{ n: 1 }], [{ n: 3 }], [{ n: 4 }]]);
  });
});
