import { expect, test } from "vitest";
import { Decimal } from "../../common/decimal.ts";
import { compileClojure } from "./clojure.ts";

async function evaluate(code, ins = []) {
  const operation = await compileClojure("test", { code, file: "/nowhere/a.clj" }, () => "");
  return operation(ins, { params: {}, log() {} });
}

const big = 9007199254740993n;

test.each([
  ["[(+) (+ 1 2.5 3) (- 4) (- 9 2 3) (*) (/ 4) (/ 9 2) (inc 1) (dec 1)]", [0, 6.5, -4, 4, 1, 0.25, 4.5, 2, 0]],
  ["(* 3 3002399751580331)", big],
  ["[(inc (first ins)) (reduce + ins) (- (first ins) (second ins))]", [big + 1n, 2n * big, 0]],
  ["[(= (first ins) (second ins) (dec (inc (first ins)))) (count (set ins)) (> (first ins) 5)]", [true, 1, true]],
  ["{:a/b #{:c} 1 '(x)}", { "a/b": ["c"], 1: ["x"] }],
  ["(require '[clojure.math :as math]) (math/sqrt 16)", 4],
  ["(require '[clojure.math :as math]) (str (math/floor 5/2))", "2.0"],
  ['[(+ 0.1M 0.2M) 1/4 2.0 (float 0.1) 5N (first "ab") {2.0 1}]', [0.3, 0.25, 2, 0.1, 5, "a", { "2.0": 1 }]],
  ["(* 1.5M (first ins))", new Decimal("13510798882111489.5")],
  ["(import 'java.util.UUID) (let [row {:import 1}] [(:import row) (uuid? (UUID/randomUUID))])", [1, true]],
  ['(String/.replace "a-b-c" "-" "_")', "a_b_c"],
  ["[(js/JSON.stringify #js [2.0]) (first (clj->js [0.5M])) (js/Number.isFinite 2.0)]", ["[2]", 0.5, true]],
  ["{[1 :a] 1 {:b 2} 2}", { "1,a": 1, "{:b 2}": 2 }],
  ["#?(:cljs :script :clj :jvm)", "jvm"],
  ["(ns a (:import [java.math RoundingMode])) (.setScale 0.25M 1 RoundingMode/HALF_EVEN)", 0.2],
  ['[(.toFixed 2.0 1) (js/parseInt "7") (.-length "ab") (re-find (js/RegExp. "A" "i") "a")]', ["2.0", 7, 2, "a"]],
  ['; 1.0 "\n(str "0.1M .trim \\" #\\"" \\; 1.0)', '0.1M .trim " #";1.0'],
])("%s", async (code, expected) => {
  expect(await evaluate(code, [big, big])).toEqual(expected);
});

test.each([
  ['(+ 1 "2")', '+ takes numbers, but was given "2"'],
  ["(reduce + [1 nil])", "+ takes numbers, but was given nil"],
  ["(mapv inc [{:a 1}])", "inc takes numbers, but was given {:a 1}"],
  ["(* (first ins) (first ins))", "long overflow"],
  ["(/ 1 0)", "Divide by zero"],
  ['(try (.getBytes "a") (catch Throwable e nil))', "the method .getBytes is not supported"],
  ['{:a 1 "a" 2}', 'two keys that both read "a"'],
])("%s is an error", async (code, message) => {
  await expect(evaluate(code, [big])).rejects.toThrow(message);
});

test("tasks that run at the same time each see their own inputs", async () => {
  const slow = "(require '[clojure.zip]) (first ins)";
  expect(await Promise.all([evaluate(slow, [1]), evaluate(slow, [2])])).toEqual([1, 2]);
});
