import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, globSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { kirke, root, tempFolder } from "./cli.ts";

const pages = globSync(["README.md", "docs/*.md"], { cwd: root });
const textOf = (page) => readFileSync(join(root, page), "utf8");
const blocksOf = (page, language) =>
  [...textOf(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(([, code]) => code);

function sampleFolder(files) {
  const fixture = (name) => readFileSync(join(root, "fixtures", name));
  const customers = "id,email\n1, Ann@Example.com\n2,none\n";
  return tempFolder({
    "shop.sqlite": fixture("legacy.sqlite"),
    "orders.csv": fixture("orders.csv"),
    "customers.csv": customers,
    "users.csv": customers,
    ...files,
  });
}

test("every TypeScript example compiles", { timeout: 120_000 }, async () => {
  const examples = pages.flatMap((page) =>
    blocksOf(page, "ts").map((code, at) => [`${basename(page)}-${at + 1}.ts`, code]),
  );
  const compilerOptions = {
    typeRoots: [join(root, "node_modules/@types")],
    paths: { kirke: [join(root, "src/index.ts")], "*": [join(root, "node_modules/*")] },
    rootDir: "/",
  };
  const config = {
    extends: join(root, "tsconfig.json"),
    compilerOptions,
    include: ["*.ts", join(root, "src/**/*.d.ts")],
    exclude: [],
  };
  const cwd = tempFolder({
    ...Object.fromEntries(examples),
    "package.json": '{"type": "module"}',
    "tsconfig.json": JSON.stringify(config),
  });
  const { stdout } = await promisify(execFile)(join(root, "node_modules/.bin/tsc"), [], { cwd }).catch(
    (error) => error,
  );
  expect([examples.length > 12, stdout]).toEqual([true, ""]);
});

test.each(
  ["README.md", "docs/api.md", "docs/recipes.md"]
    .flatMap((page) => blocksOf(page, "ts").map((code, at) => [page, at + 1, code]))
    .filter(([, , code]) => code.includes("write(") || code.includes("copy(")),
)("%s: example %i runs, and runs again", async (_page, _at, code) => {
  const api = createServer((_, response) =>
    response.setHeader("content-type", "application/json").end('{"delivered": true}'),
  );
  await once(api.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => api.close());
  const flags = code.includes("export const api") ? ["--api", `http://127.0.0.1:${api.address().port}`] : [];
  const cwd = sampleFolder({ "job.ts": code });
  for (const written of [/Wrote [1-9]/, /Done/])
    expect(await kirke(["job.ts", ...flags], { cwd })).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(written),
    });
  expect(readdirSync(join(cwd, "out"))).toHaveLength(1);
});

test("every link between pages leads to a page and a heading", () => {
  const anchorsOf = (page) =>
    [...textOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      return existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${page} ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});
