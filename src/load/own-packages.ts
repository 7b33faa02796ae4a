import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import * as api from "../index.ts";
import { isExecutable, partFile, requirePart } from "./parts.ts";

/** One process can hold only one copy of these, so a pipeline gets Kirke's even if it has its own. */
export const alwaysOwn: readonly string[] = ["kirke", "@duckdb/node-api", "@duckdb/node-bindings"];
/** A pipeline gets Kirke's copy of these if it has none installed. */
export const ownByDefault: readonly string[] = ["zx", "zx/core", "zx/globals", "yaml"];

/** Loads one of Kirke's dependencies where an import cannot be awaited. */
export function requireOwn(name: string): unknown {
  return isExecutable ? requirePart(name) : createRequire(import.meta.url)(name);
}

function packageUrl(name: string): string {
  return isExecutable ? pathToFileURL(partFile(name)).href : import.meta.resolve(name);
}

const API_KEY = "kirke.api";

/** Modules that exist only in memory, by URL. */
export const virtualModules: Readonly<Record<string, () => string>> = {
  "kirke:kirke"() {
    Object.defineProperty(globalThis, Symbol.for(API_KEY), { value: api, configurable: true });
    return `export const { ${Object.keys(api).join(", ")} } = globalThis[Symbol.for("${API_KEY}")];`;
  },
  // Without bash on PATH, zx has no shell. Its own quoting is for bash alone.
  "kirke:zx": () => `
    import { $ } from ${JSON.stringify(packageUrl("zx"))};
    export * from ${JSON.stringify(packageUrl("zx"))};
    if (!$.quote && process.platform !== "win32") {
      $.shell = "/bin/sh";
      $.prefix = "set -eu;";
      $.quote = (text) => "'" + text.replaceAll("'", "'\\\\''") + "'";
    }`,
  "kirke:zx/core": () => `export * from "kirke:zx";`,
  "kirke:zx/globals": () => `import * as zx from "kirke:zx"; Object.assign(globalThis, zx);`,
};

/** Where Kirke's copy of a package in `alwaysOwn` or `ownByDefault` is. */
export function ownUrl(name: string): string {
  return `kirke:${name}` in virtualModules ? `kirke:${name}` : packageUrl(name);
}
