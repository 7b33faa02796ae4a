import { expect, test } from "vitest";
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
])("%s", async (code, expected) => {
  expect(await evaluate(code, [big, big])).toEqual(expected);
});

test.each([
  ['(+ 1 "2")', '+ takes numbers, but was given "2"'],
  ["(reduce + [1 nil])", "+ takes numbers, but was given nil"],
  ["(mapv inc [{:a 1}])", "inc takes numbers, but was given {:a 1}"],
  ["(* 1.5 (first ins))", "would round"],
  ["(/ 1 0)", "divide by zero"],
  ['{:a 1 "a" 2}', 'two keys that both read "a"'],
])("%s is an error", async (code, message) => {
  await expect(evaluate(code, [big])).rejects.toThrow(message);
});

test("tasks that run at the same time each see their own inputs", async () => {
  const slow = "(require '[clojure.zip]) (first ins)";
  expect(await Promise.all([evaluate(slow, [1]), evaluate(slow, [2])])).toEqual([1, 2]);
});
