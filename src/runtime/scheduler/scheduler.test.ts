import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { defineTask, run, skip } from "../../index.ts";

const earlier = fc.array(fc.nat(), { maxLength: 3 });
const shapes = fc.array(
  fc.record({
    kind: fc.constantFrom("value", "stream", "each", "each"),
    fate: fc.constantFrom(...Array(9).fill("ends"), "skips", "is excused", "fails"),
    size: fc.constantFrom(0, 3, 9000),
    slow: fc.boolean(),
    input: fc.nat(),
    needs: earlier,
    after: earlier,
  }),
  { minLength: 1, maxLength: 9 },
);

/** Builds the graph, and works out without the scheduler what each task must give: its items, or undefined if skipped. */
function build(shapes) {
  const [tasks, expected, streams, calls] = [[], [], [], shapes.map(() => 0)];
  let fails = false;
  for (const [at, { kind, fate, size, slow, ...edges }] of shapes.entries()) {
    const pick = (numbers) => (at === 0 ? [] : numbers.map((n) => n % at));
    const needed = pick(edges.needs);
    const input = kind === "each" && streams.length > 0 ? streams[edges.input % streams.length] : undefined;
    const options = {
      needs: Object.fromEntries(needed.map((n) => [`n${n}`, tasks[n]])),
      after: pick(edges.after).map((n) => tasks[n]),
    };
    const weight = (result) => (typeof result === "number" ? result : (result.count ?? result.length));
    const sum = (ctx) => needed.reduce((total, n) => total + weight(ctx[`n${n}`]), at);
    const runs = [...needed, input ?? []].flat().every((n) => expected[n] !== undefined);
    const offset = runs ? needed.reduce((total, n) => total + weight(expected[n]), at) : 0;
    if (input !== undefined) {
      const first = expected[input]?.[0];
      const map = (n, ctx) => {
        if (n === first) calls[at]++;
        return n % 5 === 0 ? skip : n + sum(ctx);
      };
      tasks.push(defineTask({ ...options, each: tasks[input], concurrency: slow && size === 3 ? 4 : 1, run: map }));
      expected.push(runs ? expected[input].filter((n) => n % 5).map((n) => n + offset) : undefined);
      streams.push(at);
    } else if (kind === "stream") {
      async function* items(ctx) {
        calls[at]++;
        if (slow) await sleep(2);
        for (let n = 0; n < size; n++) yield n + sum(ctx);
      }
      tasks.push(defineTask({ ...options, run: items }));
      expected.push(runs ? Array.from({ length: size }, (_, n) => n + offset) : undefined);
      streams.push(at);
    } else {
      async function once(ctx) {
        calls[at]++;
        if (slow) await sleep(2);
        if (fate === "fails" || fate === "is excused") throw new Error("planned");
        return fate === "skips" ? skip : sum(ctx);
      }
      tasks.push(defineTask({ ...options, onError: fate === "is excused" ? "skip" : "fail", run: once }));
      expected.push(runs && fate === "ends" ? offset : undefined);
      fails ||= runs && fate === "fails";
    }
  }
  return { tasks, expected, calls, fails };
}

test("random graphs never hang, run nothing twice, and give the same results at every concurrency", {
  timeout: 120_000,
}, async () => {
  await fc.assert(
    fc.asyncProperty(shapes, async (shapes) => {
      for (const concurrency of [1, 2, undefined]) {
        const { tasks, expected, calls, fails } = build(shapes);
        const outcome = await run(tasks, { concurrency }).then(
          ({ results }) => JSON.stringify(results),
          ({ message }) => message,
        );
        expect(outcome).toBe(fails ? "planned" : JSON.stringify(expected));
        expect(Math.max(...calls)).toBeLessThanOrEqual(1);
      }
    }),
    { seed: 856, numRuns: 60 },
  );
});
