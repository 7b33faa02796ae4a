import { readFileSync, statSync } from "node:fs";
import type { ResolveFnOutput } from "node:module";
import { fileURLToPath } from "node:url";
import { KirkeError } from "../common/error.ts";
import { alwaysOwn, ownByDefault, ownUrl } from "./own-packages.ts";
import { siteAfter } from "./transform.ts";

const notFound = /^(ERR_)?MODULE_NOT_FOUND$|^ERR_UNSUPPORTED_DIR_IMPORT$/;
const isPath = (specifier: string): boolean => /^(\.\.?(\/|$)|\/|file:)/.test(specifier);

/** What a specifier may stand for, as TypeScript and Deno read it, in order of preference. */
function candidatesFor(specifier: string): string[] {
  if (isPath(specifier)) {
    const endings = [".ts", ".tsx", ".js", ".json", "/index.ts", "/index.js"];
    return [specifier, specifier.replace(/\.([cm]?)js(x?)$/, ".$1ts$2"), ...endings.map((end) => specifier + end)];
  }
  const [, registry, name, subpath = ""] =
    /^(npm|jsr):\/?((?:@[^/]+\/)?[^/@]+)(?:@[^/]*)?(\/.*)?$/.exec(specifier) ?? [];
  if (!registry) return [specifier];
  // npm installs a JSR package under its own name as an alias, or else under the scope @jsr.
  return registry === "npm"
    ? [name + subpath]
    : [name + subpath, `@jsr/${name!.slice(1).replace("/", "__")}${subpath}`];
}

function explainMissing(specifier: string, parent: string, cause: unknown): KirkeError {
  const file = fileURLToPath(parent);
  const source = statSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, "utf8") : "";
  const index = Math.max(source.indexOf(`"${specifier}"`), source.indexOf(`'${specifier}'`));
  const site = index < 0 ? undefined : siteAfter(file, source.slice(0, index));
  if (isPath(specifier)) return new KirkeError("usage", `cannot import ${specifier}: no such file`, { site, cause });
  const [name] = /^(@[^/]+\/)?[^/]*/.exec(candidatesFor(specifier)[0]!)!;
  return new KirkeError("usage", `cannot import ${specifier}: it is not installed`, {
    hint: `Run \`${specifier.startsWith("jsr:") ? "npx jsr add" : "npm install"} ${name}\` in the pipeline's folder.`,
    site,
    cause,
  });
}

/** Resolves as Node does, and then as a script's author expects. `explainFor` is the importer, if it is the user's. */
export function resolveSpecifier(
  specifier: string,
  resolveWithNode: (specifier: string) => ResolveFnOutput,
  explainFor?: string,
): ResolveFnOutput {
  let missing: unknown;
  for (const candidate of candidatesFor(specifier)) {
    if (alwaysOwn.includes(candidate)) return { url: ownUrl(candidate), shortCircuit: true };
    try {
      return resolveWithNode(candidate);
    } catch (error) {
      if (!notFound.test((error as NodeJS.ErrnoException).code ?? "")) throw error;
      if (ownByDefault.includes(candidate)) return { url: ownUrl(candidate), shortCircuit: true };
      missing ??= error;
    }
  }
  throw explainFor ? explainMissing(specifier, explainFor, missing) : missing;
}

/** `name@version` of the installed package that holds a file. */
export function packageAt(url: string): string {
  const [folder, name] = /^.*\/node_modules\/((?:@[^/]+\/)?[^/]+)\//.exec(url) ?? [];
  try {
    return `${name}@${JSON.parse(readFileSync(new URL("package.json", folder), "utf8")).version}`;
  } catch {
    return url;
  }
}
