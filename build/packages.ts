import { globSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join, relative } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { root } from "./paths.ts";

/** Contents by relative path. The first is the entry. */
export type Files = Record<string, string | Uint8Array>;

const require = createRequire(import.meta.url);

/** The native library that a package has loaded on this platform, found by a part of its path. */
async function addonOf(name: string, marker: string): Promise<string> {
  await import(name);
  const addon = Object.keys(require.cache).find((path) => path.endsWith(".node") && path.includes(marker));
  if (!addon) throw new Error(`${name} has no native library for ${process.platform}-${process.arch}`);
  return addon;
}

/** Packages that only choose a native library, with a part of that library's path. */
const native: Record<string, string> = { "@duckdb/node-bindings": "node-bindings-", "oxc-transform": "@oxc-transform" };

export const isNative = (name: string): boolean => name in native;

/** A package's named exports, as Node sees them. */
export async function exportNamesOf(name: string): Promise<string[]> {
  const module = await import(name);
  const names = Object.keys(isNative(name) ? { ...module.default, ...module } : module);
  return names.filter((key) => key !== "default" && key !== "__esModule" && /^[A-Za-z_$][\w$]*$/.test(key));
}

async function nativePackage(name: string): Promise<Files> {
  const addon = await addonOf(name, native[name]!);
  const libraries = globSync("*.{node,so,dylib,dll}", { cwd: dirname(addon) });
  // Node finds the named exports of a CommonJS module in the second line, without running it.
  const names = (await exportNamesOf(name)).map((key) => `${key}: _`).join(", ");
  return {
    "index.cjs": `module.exports = require("./${basename(addon)}");\n0 && (module.exports = { ${names} });\n`,
    ...Object.fromEntries(libraries.map((file) => [file, readFileSync(join(dirname(addon), file))])),
  };
}

const commonJsGlobals = `import { createRequire as kirkeCreateRequire } from "node:module";
const require = kirkeCreateRequire(import.meta.url), __filename = import.meta.filename, __dirname = import.meta.dirname;`;

async function bundleModule(options: BuildOptions): Promise<Files> {
  const outdir = join(root, "part");
  const { outputFiles } = await build({
    absWorkingDir: root,
    bundle: true,
    platform: "node",
    format: "esm",
    target: "node24",
    minify: true,
    keepNames: true,
    outdir,
    outExtension: { ".js": ".mjs" },
    entryNames: "index",
    banner: { js: commonJsGlobals },
    define: { "process.env.NODE_ENV": '"production"' },
    alias: { "@platformatic/wasm-utils": "@platformatic/wasm-utils/bundled" },
    // The module hooks supply DuckDB. The rest are optional, and their users do without them.
    external: ["@duckdb/node-bindings", "react-devtools-core", "pg-native", "msgpackr-extract", "./parser.node"],
    logLevel: "error",
    ...options,
    write: false,
  });
  return {
    "index.mjs": "",
    ...Object.fromEntries(outputFiles.map(({ path, contents }) => [relative(outdir, path), contents])),
  };
}

async function parserBinding(): Promise<{ plugin: Plugin; files: Files }> {
  const addon = await addonOf("oxc-parser", "@oxc-parser");
  const contents = `export const { ${Object.keys(require(addon)).join(", ")} } = require("./parser.node");`;
  return {
    plugin: {
      name: "oxc-parser's library",
      setup: (bundler) => bundler.onLoad({ filter: /src-js.bindings\.js$/ }, () => ({ contents })),
    },
    files: { "parser.node": readFileSync(addon) },
  };
}

/** nbb imports its namespaces by computed names, and they import its core, so those files stay as they are. */
async function nbbFiles(): Promise<Files> {
  const folder = join(root, "node_modules/nbb/lib");
  const namespaces = globSync("nbb_*.js", { cwd: folder }).sort();
  return {
    ...(await bundleModule({ entryPoints: [join(folder, "nbb_api.js")], external: ["./nbb_core.js"] })),
    "package.json": '{ "type": "module" }',
    ...Object.fromEntries(namespaces.map((file) => [file, readFileSync(join(folder, file))])),
  };
}

/** A package with all that it needs, as a module that has the same exports. */
export async function packageFiles(name: string): Promise<Files> {
  if (isNative(name)) return nativePackage(name);
  if (name === "nbb") return nbbFiles();
  const names = await exportNamesOf(name);
  const contents = [
    `import * as all from ${JSON.stringify(name)};`,
    "export default all.default;",
    ...names.map((key, index) => `const $${index} = all.${key}; export { $${index} as ${key} };`),
  ].join("\n");
  const binding = name === "oxc-parser" ? await parserBinding() : undefined;
  const stdin = { contents, resolveDir: root, sourcefile: "index.mjs" };
  return { ...(await bundleModule({ stdin, plugins: binding ? [binding.plugin] : [] })), ...binding?.files };
}

/** A worker thread's entry with all that it needs. What it imports with `import()` is in files of its own. */
export function workerFiles(entry: string): Promise<Files> {
  return bundleModule({ entryPoints: [join(root, "src", entry)], splitting: true });
}
