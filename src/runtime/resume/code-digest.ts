import type { ModuleSource, Pipeline } from "../../graph/pipeline.ts";
import { type Spec, Task } from "../../graph/task.ts";
import { digest } from "../../state/folder.ts";

/** A digest of a task's own definition, with its functions' source and without the tasks that it needs. */
export function definitionDigest({ spec, options }: Task<unknown>): string {
  const seen = new Set<object>();
  const plain = (_key: string, value: unknown): unknown => {
    if (value instanceof Task) return "task";
    if (typeof value === "function" || typeof value === "bigint") return String(value);
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value) || "~standard" in value) return "object";
    seen.add(value);
    return value;
  };
  return digest(JSON.stringify([spec, options], plain));
}

type Span = [start: number, end: number];

/** Where a match of `pattern` that starts at `at` ends. */
function endOfMatch(code: string, at: number, pattern: string): number | undefined {
  const expression = Object.assign(new RegExp(pattern, "y"), { lastIndex: at });
  return expression.test(code) ? expression.lastIndex : undefined;
}

/**
 * Where a task's function or query stands, if no other code can reach it: inside the call that defined the task, or
 * under a name that nothing but that call mentions. The call is at `at`, in code that the compiler has laid out.
 */
function ownSpan(code: string, at: number, spec: Spec): Span | undefined {
  const indent = /^\t*/.exec(code.slice(code.lastIndexOf("\n", at) + 1, at))![0];
  const property = `defineTask\\(\\{(?: |\\n(?:(?!${indent}\\}).*\\n)*?${indent}\\t)`;
  const start =
    endOfMatch(code, at, `pipe\\(|(?=\`)|${property}(?:run: |query: sql|(?=(?:async )?\\*?run\\())`) ?? code.length;
  if (spec.kind === "sql") {
    const end = endOfMatch(code, start, `\`${spec.strings.map(RegExp.escape).join("\\$\\{[\\w$]+\\}")}\``);
    return end ? [start, end] : undefined;
  }
  if (!("run" in spec)) return undefined;
  const source = String(spec.run);
  if (code.startsWith(source, start)) return [start, start + source.length];
  const name = code.slice(start, endOfMatch(code, start, "\\w+(?=[,)\\s])") ?? start);
  if (name === "" || name !== spec.run.name || code.split(new RegExp(`\\b${name}\\b`)).length !== 3) return undefined;
  const lead = source.includes(` ${name}(`) ? "\n" : `\nconst ${name} = `;
  const declared = code.indexOf(lead + source);
  return declared < 0 ? undefined : [declared + lead.length, declared + lead.length + source.length];
}

/** A module's code, less the functions and queries that belong to one task each. */
function withoutOwnCode(code: string, tasks: readonly Task<unknown>[]): string {
  const lineStarts = [0, ...code.matchAll(/\n/g).map(({ index }) => index + 1)];
  const byCall = new Map(
    tasks.map(({ frames: [call], spec }) => [lineStarts[call!.line - 1]! + (call!.column ?? 1) - 1, spec]),
  );
  const spans = [...byCall].map(([at, spec]) => ownSpan(code, at, spec)).filter((span) => span !== undefined);
  let [text, from] = ["", 0];
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    text += code.slice(from, start);
    from = Math.max(from, end);
  }
  return text + code.slice(from);
}

/**
 * Digests of the user's modules and of the versions of the packages that they import, the same in any folder.
 * `shared` leaves out each task's own function, which is in that task's `definitionDigest`, and `whole` does not.
 * No statement is judged to be harmless, so any other edit changes both.
 */
export function moduleDigests(
  { sources = {} }: Pipeline,
  tasks: readonly Task<unknown>[],
): { shared: string; whole: string } {
  const modules = Object.entries(sources);
  const imported = new Set(modules.flatMap(([, { imports }]) => Object.values(imports)));
  const packages = [...imported].filter((target) => !Object.hasOwn(sources, target)).sort();
  const byModule = Map.groupBy(tasks, ({ frames }) => frames[0]?.file);
  const sharedPart = ([url, { code, shared }]: [string, ModuleSource]): string =>
    shared !== undefined && !imported.has(url) ? shared : withoutOwnCode(code, byModule.get(url) ?? []);
  return {
    shared: digest(JSON.stringify([packages, modules.map(sharedPart)])),
    whole: digest(JSON.stringify([packages, modules.map(([, { code }]) => code)])),
  };
}
