import { isBuiltin } from "node:module";
import { join } from "node:path";
import { build, type Plugin } from "esbuild";
import { exportNamesOf, isNative } from "./packages.ts";
import { root } from "./paths.ts";

/** Small packages that nearly every command needs. Any other package is a part. */
const inlined = ["commander", "fastest-levenshtein"];

function packagesAsParts(found: Set<string>): Plugin {
  return {
    name: "packages as parts",
    setup(bundler) {
      bundler.onResolve({ filter: /^[@a-z]/ }, ({ path, importer }) => {
        if (path === "node:child_process" && importer.includes("commander")) return { path, namespace: "unused" };
        return isBuiltin(path) || inlined.includes(path) ? undefined : { path, namespace: "part" };
      });
      // Commander imports it to start other programs as subcommands, which Kirke has none of.
      bundler.onLoad({ filter: /./, namespace: "unused" }, () => ({ contents: "export default {};" }));
      bundler.onLoad({ filter: /./, namespace: "part" }, async ({ path }) => {
        found.add(path);
        const names = await exportNamesOf(path);
        const contents = [
          'import { requirePart } from "./src/load/parts.ts";',
          `const $part = requirePart(${JSON.stringify(path)});`,
          "const $pick = (name) => $part[name];",
          `export default ${isNative(path) ? "$part" : "$part.default"};`,
          ...names.map(
            (name, index) => `const $${index} = /* @__PURE__ */ $pick("${name}"); export { $${index} as ${name} };`,
          ),
        ];
        return { contents: contents.join("\n"), resolveDir: root };
      });
    },
  };
}

/** ASCII is several times quicker to decode. esbuild escapes all but regular expressions and tagged templates. */
function asAscii(code: string): string {
  if (/String\.raw`[^`]*\P{ASCII}/u.test(code)) throw new Error("String.raw can hold only ASCII in the bundle");
  return code.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * Kirke's own code as one script, whose value is the function that `boot` calls. A module that is imported with
 * `import()` still runs only then. `withParts` completes the script once the `packages` have been made into parts.
 */
export async function bundleKirke(): Promise<{ packages: string[]; withParts(parts: object): string }> {
  const packages = new Set<string>();
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [join(root, "src/cli/start.ts")],
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    target: "node24",
    // Names stay, for the stack trace of a bug.
    minifyWhitespace: true,
    lineLimit: 200,
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "KIRKE_URL", "import.meta.resolve": "undefined" },
    plugins: [packagesAsParts(packages)],
    logOverride: { "empty-import-meta": "error" },
  });
  return {
    packages: [...packages],
    withParts: (parts) =>
      `(function (require, KIRKE_URL) { "use strict"; const KIRKE_PARTS = ${JSON.stringify(JSON.stringify(parts))};\n${asAscii(outputFiles[0]!.text)}})`,
  };
}
