// Lets Kirke's own TypeScript run with no build step. Node strips no types under node_modules, and no JSX anywhere.
const { readFileSync } = require("node:fs");
const { registerHooks } = require("node:module");
const { join } = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { transformSync } = require("oxc-transform");

const source = `${pathToFileURL(join(__dirname, "..", "src")).href}/`;

registerHooks({
  load(url, context, next) {
    if (!url.startsWith(source) || !/\.tsx?$/.test(url)) return next(url, context);
    const path = fileURLToPath(url);
    const { code, map, errors } = transformSync(path, readFileSync(path, "utf8"), {
      sourceType: "module",
      sourcemap: true,
    });
    if (errors.length > 0) throw new SyntaxError(errors[0].codeframe);
    const positions = btoa(JSON.stringify({ version: 3, sources: [url], names: [], mappings: map.mappings }));
    return {
      format: "module",
      source: `${code}\n//# sourceMappingURL=data:application/json;base64,${positions}`,
      shortCircuit: true,
    };
  },
});
