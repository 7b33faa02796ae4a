import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../test/cli.ts";

test("kirke state shows what tasks remember, and resets one of them", async () => {
  const cwd = tempFolder({
    "p.ts": `import { defineTask } from "kirke";
      const counter = () => defineTask({ run: ({ state }) => (state.runs = (state.runs ?? 0) + 1) });
      export const a = counter(), b = counter();`,
  });
  const remembered = async () => {
    const lines = (await kirke(["state", "--json"], { cwd })).stdout.trim().split("\n");
    return lines
      .map((line) => JSON.parse(line))
      .flatMap(({ kind, task, value }) => (kind === "state" ? [[task, value.runs]] : []));
  };
  await kirke(["p.ts"], { cwd });
  expect((await kirke(["state", "p.ts", "--reset", "c"], { cwd })).code).toBe(2);
  expect((await kirke(["state", "--reset"], { cwd })).code).toBe(2);
  expect((await kirke(["state", "p.ts", "--reset", "a"], { cwd })).stdout).toContain(
    'Forgot p.ts  a  state: {"runs":1}',
  );
  await kirke(["p.ts"], { cwd });
  expect(await remembered()).toEqual([
    ["a", 1],
    ["b", 2],
  ]);
});
