import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../test/cli.ts";
import { planGraph } from "../graph/graph.ts";
import { defineTask, read, write } from "../index.ts";
import { asDot, asMermaid, asOutline, asSvg } from "./graph-formats.ts";

const rows = read("a.csv");
const ready = defineTask({ run: () => 1 });
const nodes = planGraph({ exports: { rows, ready, saved: write(rows, "b.csv", { after: [ready] }) } });

test("each format tells a need from an order", () => {
  expect(asOutline(nodes)).toContain("saved  write    ← rows; after ready\n");
  expect(asDot(nodes)).toContain("  n0 -> n2;\n  n1 -> n2 [style=dashed];\n");
  expect(asMermaid(nodes)).toContain("  n0 --> n2\n  n1 -.-> n2\n");
});

test("a name stays text", async () => {
  const odd = planGraph({ exports: { '"]; <b>&lt;\\N\x1b': rows } });
  expect(await asSvg(odd)).toContain(">&quot;]; &lt;b&gt;&amp;lt;\\N\\x1b</text>");
  expect(asMermaid(odd)).toContain('n0[("#34;#93;#59; #60;b#62;#38;lt#59;#92;N#92;x1b")]');
  expect(asOutline(odd)).not.toContain("\x1b");
});

test("--open hands a picture to the viewer, and needs no params", async () => {
  const viewer = process.platform === "darwin" ? "bin/open" : "bin/xdg-open";
  const cwd = tempFolder({
    "p.ts": 'import { param, read } from "kirke"; export const from = param(), rows = read(from);',
    [viewer]: '#!/bin/sh\n/bin/cp "$1" draft && /bin/mv draft shown\n',
  });
  chmodSync(join(cwd, viewer), 0o755);
  expect((await kirke(["graph", "p.ts", "--open"], { cwd, env: { PATH: join(cwd, "bin") } })).code).toBe(0);
  await expect.poll(() => existsSync(join(cwd, "shown")), { timeout: 20_000 }).toBe(true);
  expect(readFileSync(join(cwd, "shown"), "utf8")).toContain(">rows</text>");
});
