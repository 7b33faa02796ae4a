import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { type ErrorCode, KirkeError, messageOf } from "../../common/error.ts";
import { Mutex } from "../../common/limit.ts";
import type { Site } from "../../common/site.ts";
import { ClojureValues } from "./clojure-values.ts";
import { takeRefusal } from "./jvm/exceptions.ts";
import { Files } from "./jvm/files.ts";
import { evaluate, type Runtime, startRuntime } from "./jvm/runtime.ts";
import { type Rewritten, rewrite } from "./jvm/source.ts";
import type { Operation } from "./logic.ts";

export interface Script {
  code: string;
  file: string;
  /** Where the code starts, if it is a string inside the pipeline. */
  inlineAt?: Site;
}

let starting: Promise<Runtime> | undefined;
const turns = new Mutex();

/** There is one interpreter and one `ins`, so its users take turns. */
function withRuntime<T>(use: (runtime: Runtime) => Promise<T>): Promise<T> {
  starting ??= startRuntime();
  return turns.run(() => starting!.then(use));
}

/** The user's files for the namespaces that a script mentions, each behind those that it mentions itself. */
function helpersOf(script: Script, read: (file: string) => string, seen = new Set([script.file])): Script[] {
  const own = /\(ns\s+([\w.-]+)/.exec(script.code)?.[1] ?? "";
  const folder = dirname(script.file);
  const roots = [join(folder, ...own.split(".").slice(1).fill("..")), folder, join(folder, "src")];
  const required = script.code.matchAll(
    /(?:\(:?require\s+'?|\[|')([a-z][\w-]*(?:\.[\w-]+)*)(?=\s+:(?:as|refer)\b|\s*[\])])/gi,
  );
  return [...required].flatMap(([, namespace]) => {
    const path = namespace!.replaceAll("-", "_").replaceAll(".", "/");
    const candidates = roots.flatMap((root) => ["clj", "cljc", "cljs"].map((end) => join(root, `${path}.${end}`)));
    const file = /\(:?require\b/.test(script.code) ? candidates.find((candidate) => existsSync(candidate)) : undefined;
    if (!file || seen.has(file)) return [];
    seen.add(file);
    const helper = { file, code: read(file) };
    return helper.code.includes(`(ns ${namespace}`) ? [...helpersOf(helper, read, seen), helper] : [];
  });
}

function failure(code: ErrorCode, cause: unknown, script: Script, [line, column]: (number | undefined)[]): KirkeError {
  const { file, inlineAt } = script;
  const inside = { file, line: (inlineAt?.line ?? 1) + (line ?? 1) - 1, column };
  const site = inlineAt && (line ?? 1) === 1 ? { ...inlineAt, column: inlineAt.column! + (column ?? 0) } : inside;
  const hint = Object(Object(cause).cause).hint ?? Object(cause).hint;
  const what = code === "usage" ? "invalid Clojure" : "Clojure failed";
  return new KirkeError(code, `${what}: ${messageOf(cause)}`, { site, hint, cause });
}

/** A script as the interpreter gets it, with its syntax checked. */
function prepare(script: Script, runtime: Runtime): Script & Rewritten {
  let rewritten: Rewritten;
  try {
    rewritten = rewrite(script.code);
  } catch (error) {
    takeRefusal();
    const lines = script.code.slice(0, Object(error).offset).split("\n");
    throw failure("usage", error, script, [lines.length, lines.at(-1)!.length + 1]);
  }
  const error = runtime.syntaxErrorOf(rewritten.code);
  if (!error) return { ...script, ...rewritten };
  const [line, column] = runtime.positionOf(error);
  throw failure("usage", error, script, [line, line && column && rewritten.columnOf(line, column)]);
}

/**
 * Checks a script's syntax, and gives the function that runs it. The result is the value of its last form, or if that
 * is a function, of calling it with `ins`. `read` gives the text of the user's other namespaces.
 */
export async function compileClojure(name: string, script: Script, read: (file: string) => string): Promise<Operation> {
  const all = [...helpersOf(script, read), script];
  const scripts = await withRuntime(async (runtime) => all.map((each) => prepare(each, runtime)));
  const namespace = `(ns kirke.task-${Buffer.from(name).toString("hex")})`;
  // nbb's errors name no file, so each script is given line numbers of its own.
  let lines = 1;
  const placed = scripts.map((each) => {
    const offset = lines;
    lines += each.code.split("\n").length;
    return { ...each, offset };
  });
  return (ins, ctx, types) =>
    withRuntime(async (runtime) => {
      const values = new ClojureValues();
      const files = new Files(ctx);
      const inputs = values.toClojure(ins, types?.ins);
      runtime.define("ins", inputs);
      runtime.define("params", values.toClojure(ctx.params, types?.params));
      runtime.define("slurp", files.slurp.bind(files));
      runtime.define("spit", files.spit.bind(files));
      runtime.printTo((text) => text !== "\n" && ctx.log("%s", text.replace(/\n$/, "")));
      try {
        let value: unknown;
        for (const { code, offset } of placed) value = await evaluate(namespace + "\n".repeat(offset) + code);
        const main = runtime.functionOf(value);
        const result = values.fromClojure(main ? await main.call(null, inputs) : value);
        const caught = takeRefusal();
        if (caught) throw caught;
        return result;
      } catch (error) {
        files.undoAppends();
        const [line, column] = runtime.positionOf(error);
        const at = line ? placed.findLast(({ offset }) => offset < line) : undefined;
        const position = at ? [line! - at.offset, column && at.columnOf(line! - at.offset, column)] : [];
        throw failure("task", takeRefusal() ?? error, at ?? script, position);
      } finally {
        for (const name of ["ins", "params", "slurp", "spit"]) runtime.define(name, null);
        runtime.printTo(null);
      }
    });
}
