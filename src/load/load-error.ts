import { readFileSync } from "node:fs";
import { KirkeError, messageOf } from "../common/error.ts";
import { originalSite, type Site, siteOfError } from "../common/site.ts";

/** Node puts the place of an error in parsing or linking a module above the stack, with its line and a caret. */
function siteAboveStack(error: unknown): Site | undefined {
  const [, file, line, indent] =
    /^((?:file:|\/|[A-Z]:).+):(\d+)\n.*\n([ \t]*)\^/.exec((error as Error | null)?.stack ?? "") ?? [];
  if (!file) return undefined;
  const site = { file, line: Number(line), column: indent!.length + 1 };
  // It gives a path where it has applied the source map itself.
  return file.startsWith("file:") ? originalSite(site) : site;
}

/** The compiler leaves decorators as they are, and Node then finds an unexpected token. */
function findDecorator(files: readonly string[]): Site | undefined {
  for (const file of files) {
    const lines = readFileSync(file, "utf8").split("\n");
    const index = lines.findIndex((line) => /^\s*(export\s+)?@[A-Za-z_$]/.test(line));
    if (index >= 0) return { file, line: index + 1 };
  }
  return undefined;
}

/** What went wrong while the user's `files` loaded, at their line. */
export function loadError(cause: unknown, files: readonly string[]): KirkeError {
  if (cause instanceof KirkeError) {
    cause.site ??= siteOfError(cause);
    return cause;
  }
  const message = messageOf(cause).replace(/\?load=\d+/g, "");
  const decorator = cause instanceof SyntaxError && message === "Invalid or unexpected token" && findDecorator(files);
  if (decorator) {
    return new KirkeError("usage", "cannot load the pipeline: Kirke does not run decorators", {
      hint: "Call the decorator as a function, or compile this file first.",
      site: decorator,
    });
  }
  const site = siteAboveStack(cause) ?? siteOfError(cause);
  return new KirkeError("usage", `cannot load the pipeline: ${message}`, { site, cause });
}
