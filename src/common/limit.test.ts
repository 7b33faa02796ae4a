import { setImmediate as tick } from "node:timers/promises";
import { expect, test } from "vitest";
import { inParallel, Mutex } from "./limit.ts";

test("a call that gives up waiting for a mutex does not let the next one pass its holder", async () => {
  const [mutex, held, stop, ran] = [new Mutex(), Promise.withResolvers(), new AbortController(), []];
  const holder = mutex.run(() => held.promise, "a").catch(() => ran.push("holder"));
  const aborted = mutex.run(async () => ran.push("aborted"), "a", stop.signal);
  const next = mutex.run(async () => ran.push("next"), "a");
  stop.abort(new Error("stop"));
  await expect(aborted).rejects.toThrow("stop");
  await mutex.run(async () => ran.push("another key"), "b");
  await tick();
  held.reject(new Error("failed"));
  await Promise.all([holder, next]);
  expect(ran).toEqual(["another key", "holder", "next"]);
});

test("calls in parallel keep to their limit, and after a failure the rest end and no more begin", async () => {
  const calls = Array.from({ length: 5 }, () => Promise.withResolvers());
  const events = [];
  const use = (at) => {
    events.push(at);
    return calls[at].promise;
  };
  const done = inParallel(calls.keys(), 2, use).catch(({ message }) => events.push(message));
  for (const step of [() => calls[1].resolve(), () => calls[2].reject(new Error("failed")), () => calls[0].resolve()]) {
    await tick();
    events.push("step");
    step();
  }
  await done;
  expect(events).toEqual([0, 1, "step", 2, "step", "step", "failed"]);
});
