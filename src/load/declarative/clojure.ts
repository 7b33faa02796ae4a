import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { loadString } from "nbb";
import { type ErrorCode, KirkeError, messageOf } from "../../graph/error.ts";
import type { Site } from "../../graph/site.ts";
import { checkedArithmetic } from "./clojure-arithmetic.ts";
import { ClojureValues, type Core, coreSource } from "./clojure-values.ts";
import type { Operation } from "./logic.ts";

export interface Script {
  code: string;
  file: string;
  /** Where the code starts, if it is a string inside the pipeline. */
  inlineAt?: Site;
}

interface Runtime {
  core: Core;
  bind(ins: unknown, params: unknown, print: ((text: string) => void) | null): void;
  redefine(name: string, operator: unknown): void;
  syntaxErrorOf(code: string): unknown;
  /** The function that a value is or names, if any. */
  functionOf(value: unknown): ((ins: unknown) => unknown) | null;
  positionOf(error: unknown): [line?: number, column?: number];
}

// `ins` and `params` live in clojure.core, so that a file sees them whatever its namespace.
const runtimeSource = `(ns kirke.runtime (:require [edamame.core :as edamame]))
  #js {:core ${coreSource}
       :bind (fn [ins params print]
               (intern 'clojure.core 'ins ins)
               (intern 'clojure.core 'params params)
               (alter-var-root #'*print-fn* (constantly print)))
       :redefine (fn [name f]
                   (ns-unmap 'clojure.core (symbol name))
                   (intern 'clojure.core (symbol name) f))
       :syntaxErrorOf (fn [code]
                        (try (edamame/parse-string-all
                               code {:all true :auto-resolve name :read-cond :preserve :readers (constantly identity)})
                             nil
                             (catch :default error error)))
       :functionOf (fn [value] (let [f (if (var? value) @value value)] (when (fn? f) f)))
       :positionOf (fn [error] (let [{:keys [line row column col]} (ex-data error)]
                                 #js [(or line row) (or column col)]))}`;

// Without `disableConfig`, an nbb.edn in any folder above would make nbb download the dependencies that it lists.
const evaluate = (code: string): Promise<unknown> => loadString(code, { disableConfig: true });

let starting: Promise<Runtime> | undefined;
let previous: Promise<unknown> = Promise.resolve();

/** There is one interpreter and one `ins`, so its users take turns. */
function withRuntime<T>(use: (runtime: Runtime) => Promise<T>): Promise<T> {
  starting ??= evaluate(runtimeSource) as Promise<Runtime>;
  const turn = previous.then(() => starting!).then(use);
  previous = turn.then(
    () => {},
    () => {},
  );
  return turn;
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
  return new KirkeError(code, `${code === "usage" ? "invalid Clojure" : "Clojure failed"}: ${messageOf(cause)}`, {
    site,
    hint,
    cause,
  });
}

/**
 * Checks a script's syntax, and gives the function that runs it. The result is the value of its last form, or if that
 * is a function, of calling it with `ins`. `read` gives the text of the user's other namespaces.
 */
export async function compileClojure(name: string, script: Script, read: (file: string) => string): Promise<Operation> {
  const scripts = [...helpersOf(script, read), script];
  await withRuntime(async (runtime) => {
    for (const each of scripts) {
      const error = runtime.syntaxErrorOf(each.code);
      if (error) throw failure("usage", error, each, runtime.positionOf(error));
    }
  });
  const namespace = `(ns kirke.task-${Buffer.from(name).toString("hex")})`;
  // nbb's errors name no file, so each script is given line numbers of its own.
  let lines = 1;
  const placed = scripts.map((each) => {
    const offset = lines;
    lines += each.code.split("\n").length;
    return { ...each, offset };
  });
  return (ins, { params, log }) =>
    withRuntime(async (runtime) => {
      const values = new ClojureValues(runtime.core);
      const arithmetic = checkedArithmetic((whole) => values.toClojure(whole) as object);
      for (const [name, operator] of Object.entries(arithmetic)) runtime.redefine(name, operator);
      const inputs = values.toClojure(ins);
      runtime.bind(inputs, values.toClojure(params), (text) => text !== "\n" && log("%s", text.replace(/\n$/, "")));
      try {
        let value: unknown;
        for (const { code, offset } of placed) value = await evaluate(namespace + "\n".repeat(offset) + code);
        const main = runtime.functionOf(value);
        return values.fromClojure(main ? await main.call(null, inputs) : value);
      } catch (error) {
        const [line, column] = runtime.positionOf(error);
        const at = line ? placed.findLast(({ offset }) => offset < line) : undefined;
        throw failure("task", error, at ?? script, at ? [line! - at.offset, column] : []);
      } finally {
        runtime.bind(null, null, null);
        values.forget();
      }
    });
}
