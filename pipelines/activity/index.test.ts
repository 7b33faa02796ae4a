import { param, run } from "kirke";
import { expect, test } from "vitest";
import { pseudonymize } from "./index.ts";

const key = param({ secret: true });
const pseudonymized = async (rows, columns) =>
  (await run({ key, rows: pseudonymize({ rows, columns, key }) }, { params: { key: "Jefe" } })).results.rows;

test("a pseudonym is the value's HMAC-SHA256, and the other columns stay", async () => {
  // Test case 2 of RFC 4231.
  const text = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
  const rows = [
    { id: 1, text: "what do ya want for nothing?" },
    { id: 2, text: null },
  ];
  expect(await pseudonymized(rows, ["text"])).toEqual([
    { id: 1, text },
    { id: 2, text: null },
  ]);
});

test("a misspelt column fails the task rather than let the real one through", async () => {
  await expect(pseudonymized([{ email: "a@example.com" }], ["emial"])).rejects.toThrow('no column "emial"');
});
