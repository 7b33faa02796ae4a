import { loadString } from "nbb";
import { arithmetic } from "./arithmetic.ts";
import { casts, textOf } from "./casts.ts";
import { comparison } from "./comparison.ts";
import { cljs, core, type Fn, type Functions, variadic } from "./core.ts";
import { exceptions } from "./exceptions.ts";
import { format } from "./format.ts";
import { method } from "./interop.ts";
import { clojureMath } from "./math.ts";
import { extendProtocols, type Samples, samplesSource } from "./protocols.ts";
import { regexes } from "./regex.ts";
import { sequences } from "./sequences.ts";
import { readToken, rewrite } from "./source.ts";
import { clojureString, strings } from "./strings.ts";

export interface Runtime {
  /** Defines a name in `clojure.core`, where a file sees it whatever its namespace. */
  define(name: string, value: unknown): void;
  printTo(print: ((text: string) => void) | null): void;
  syntaxErrorOf(code: string): unknown;
  /** The function that a value is or names, if any. */
  functionOf(value: unknown): ((ins: unknown) => unknown) | null;
  positionOf(error: unknown): [line?: number, column?: number];
}

interface Interpreter extends Omit<Runtime, "define"> {
  core: Functions;
  samples: Samples;
  readEdn: Fn;
  intern(namespace: string, name: string, value: unknown): void;
  install(readToken: Fn, method: Fn): void;
}

const source = `(ns kirke.runtime (:require [clojure.edn :as edn] [edamame.core :as edamame]))
  ${samplesSource}
  (def replaced {nth 'clojure.core/nth, seq 'clojure.core/seq})
  (defn define [space name value]
    (create-ns space)
    (ns-unmap space name)
    (intern space name value))
  (defn install [read-token method]
    (alter-var-root #'*data-readers* assoc 'jvm read-token)
    (let [macro (fn [space name expand] (define space (with-meta name {:macro true}) (fn [_ _ & args] (apply expand args))))
          plain-let @#'let]
      (macro 'kirke.runtime 'dot
             (fn [target member & args]
               (let [[name & args] (if (seq? member) member (cons member args))]
                 (cond (clojure.string/starts-with? (str name) "-") (list '. target name)
                       (read-token (str target "/" name)) (cons (read-token (str target "/" name)) args)
                       :else (list* (method (str name)) target args)))))
      (macro 'clojure.core '.. (fn [target & members] (reduce #(list 'kirke.runtime/dot %1 %2) target members)))
      (macro 'clojure.core 'memfn (fn [name & _] (method (str name))))
      (macro 'clojure.core 'with-precision
             (fn [precision & body]
               (let [[mode body] (if (= :rounding (first body)) [(second body) (nnext body)] ['HALF_UP body])]
                 (list 'clojure.core/with-precision* precision (name mode) (list* 'fn [] body)))))
      ;; Destructuring calls ClojureScript's own nth and seq, which would take a string apart into strings.
      (macro 'clojure.core 'let
             (fn [& args]
               (let [[head bindings & body] (apply plain-let nil nil args)
                     own #(if (and (seq? %) (fn? (first %))) (cons (get replaced (first %) (first %)) (rest %)) %)]
                 (list* head (mapv own bindings) body))))))
  #js {:core (apply js-obj (mapcat (fn [[name var]] (when (var? var) [(str name) @var])) (ns-publics 'clojure.core)))
       :samples samples
       :readEdn (fn [options text] (edn/read-string (assoc-in options [:readers 'jvm] ('jvm *data-readers*)) text))
       :intern (fn [space name value] (define (symbol space) (symbol name) value))
       :install install
       :printTo (fn [print] (alter-var-root #'*print-fn* (constantly print)))
       :syntaxErrorOf (fn [code]
                        (try (edamame/parse-string-all
                               code {:all true :auto-resolve name :read-cond :preserve :readers (fn [_] list)})
                             nil
                             (catch :default error error)))
       :functionOf (fn [value] (let [f (if (var? value) @value value)] (when (fn? f) f)))
       :positionOf (fn [error] (let [{:keys [line row column col]} (ex-data error)]
                                 #js [(or line row) (or column col)]))}`;

// Without `disableConfig`, an nbb.edn in any folder above would make nbb download the dependencies that it lists.
export const evaluate = (code: string): Promise<unknown> => loadString(code, { disableConfig: true });

/** Starts nbb, and replaces the functions in which ClojureScript differs from Clojure on the JVM. */
export async function startRuntime(): Promise<Runtime> {
  const interpreter = (await evaluate(source)) as Interpreter;
  Object.assign(core, interpreter.core);
  extendProtocols(interpreter.samples);
  interpreter.install(readToken, method);
  const data = (text: unknown): string => rewrite(textOf(text, "read-string"), false).code;
  const formatted = ([template, ...values]: unknown[]): string => format(textOf(template, "format"), values);
  const namespaces = {
    "clojure.core": {
      ...{ ...arithmetic, ...casts, ...comparison, ...sequences, ...strings, ...regexes, ...exceptions },
      format: variadic(formatted),
      printf: variadic((args) => cljs("print", formatted(args))),
      "read-string": (text: unknown) => cljs("read-string", data(text)),
    },
    "clojure.edn": {
      "read-string": (...args: unknown[]) =>
        args.at(-1) === null ? null : interpreter.readEdn(args.length > 1 ? args[0] : null, data(args.at(-1))),
    },
    "clojure.string": clojureString,
    "kirke.math": clojureMath,
  };
  for (const [namespace, values] of Object.entries(namespaces))
    for (const [name, value] of Object.entries(values)) interpreter.intern(namespace, name, value);
  return { ...interpreter, define: (name, value) => interpreter.intern("clojure.core", name, value) };
}
