import { globSync, readFileSync } from "node:fs";
import { findPackageJSON } from "node:module";
import { dirname, join, posix } from "node:path";
import { requireOwn } from "../load/own-packages.ts";

/** The types of Kirke's API, by path. The entry is `kirke/index.d.ts`. */
export function ownDeclarations(): Record<string, string> {
  const { isolatedDeclarationSync } = requireOwn("oxc-transform") as typeof import("oxc-transform");
  const files: Record<string, string> = {};
  const paths = new Set(["index.ts"]);
  for (const path of paths) {
    const { code } = isolatedDeclarationSync(path, readFileSync(new URL(`../${path}`, import.meta.url), "utf8"));
    files[`kirke/${path.replace(/\.ts$/, ".d.ts")}`] = code;
    for (const [, imported] of code.matchAll(/(?:from |import\()"(\.[^"]+\.ts)"/g)) {
      paths.add(posix.join(posix.dirname(path), imported!));
    }
  }
  return files;
}

function packageDeclarations(name: string, importer: string = import.meta.url): Record<string, string> {
  const folder = dirname(findPackageJSON(name, importer)!);
  const paths = globSync(["**/*.d.ts", "package.json", "LICENSE*"], { cwd: folder }).sort();
  return Object.fromEntries(
    paths.map((path) => [
      `node_modules/${name}/${path.replaceAll("\\", "/")}`,
      readFileSync(join(folder, path), "utf8"),
    ]),
  );
}

/** The types of all that a pipeline can import with nothing installed, by path. This needs Kirke's source. */
export function declarationFiles(): Record<string, string> {
  return {
    // The first file gives the executable's part its folder.
    ".gitignore": "*\n",
    ...ownDeclarations(),
    ...packageDeclarations("@types/node"),
    ...packageDeclarations("undici-types", findPackageJSON("@types/node", import.meta.url)),
    ...packageDeclarations("zx"),
    ...packageDeclarations("yaml"),
    ...packageDeclarations("@duckdb/node-api"),
    ...packageDeclarations("@duckdb/node-bindings"),
  };
}
