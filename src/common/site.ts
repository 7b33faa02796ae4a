import { findSourceMap } from "node:module";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { getCallSites } from "node:util";

/** A 1-based position in one of the user's files. */
export interface Site {
  file: string;
  line: number;
  column?: number;
}

const pathOf = (script: string): string => (script.startsWith("file:") ? fileURLToPath(script) : script);

// The bundle's chunks lie flat in one folder; in a checkout this file is one level below `src`.
const ownFolder = dirname(pathOf(import.meta.url)).replace(/[\\/]common$/, "");

function isUsers(script: string): boolean {
  const path = pathOf(script);
  if (!/^([a-z]:)?[\\/]/i.test(path) || path === process.execPath || /[\\/]node_modules[\\/]/.test(path)) return false;
  return !path.startsWith(ownFolder) || /\.test\.tsx?$/.test(path);
}

/** The user's frames on the call stack, innermost first, as positions in the code that runs: see `originalSite`. */
export function callers(): Site[] {
  return getCallSites(12, { sourceMap: false })
    .filter((frame) => isUsers(frame.scriptName))
    .map((frame) => ({ file: frame.scriptName, line: frame.lineNumber, column: frame.columnNumber }));
}

/** Maps a frame from `callers` to the text that the user wrote. */
export function originalSite(frame: Site): Site {
  const origin = findSourceMap(frame.file)?.findOrigin(frame.line, frame.column ?? 1);
  const file = pathOf(frame.file);
  return origin && "lineNumber" in origin
    ? { file, line: origin.lineNumber, column: origin.columnNumber }
    : { ...frame, file };
}

/** The innermost line of the user's code in a thrown error's stack. */
export function siteOfError(error: unknown): Site | undefined {
  const stack = error instanceof Error ? (error.stack ?? "") : "";
  for (const [, inParentheses, bare, line, column] of stack.matchAll(
    /^\s+at (?:.*? \((.+)|(?:async )?(.+)):(\d+):(\d+)\)?$/gm,
  )) {
    const script = (inParentheses ?? bare)!;
    if (isUsers(script)) return { file: pathOf(script), line: Number(line), column: Number(column) };
  }
  return undefined;
}
