// Stands in for "kirke" in a pipeline under test. KIRKE_TEST_ROUTE says how it makes the same tasks take another route.
import { existsSync, writeFileSync } from "node:fs";
import * as kirke from "kirke";

export { execute, logger, param, skip, validator } from "kirke";

const route = process.env.KIRKE_TEST_ROUTE;
const retries = route === "retried" ? { retries: { times: 2, delay: 1 } } : {};
const made = [];
const tables = [];
let functions = 0;
let gate;

function noted(task, isTable = true) {
  made.push(task);
  if (isTable) tables.push(task);
  return task;
}

/** Throws the first time that it is called with this name, in this run or an earlier one. */
function failOnce(name) {
  if (existsSync(`failed-${name}`)) return;
  writeFileSync(`failed-${name}`, "");
  throw new Error("a failure that the test asked for");
}

function failingAtCall(call, run) {
  const name = functions;
  let calls = 0;
  return (...given) => {
    if (++calls === call) failOnce(name);
    return run(...given);
  };
}

/** Holds the effects back until the tasks so far have ended, and then fails the run once. */
function effectOptions(options = {}) {
  if (route !== "resumed") return { ...retries, ...options };
  gate ??= kirke.defineTask({ id: "gate", after: [...made], run: () => failOnce("gate") });
  return { ...options, after: [...(options.after ?? []), gate] };
}

export function defineTask(definition) {
  const changed = { ...retries, ...definition };
  const isEach = "each" in definition;
  functions++;
  if (route === "retried" && definition.run) changed.run = failingAtCall(isEach ? 2 : 1, definition.run);
  if (route === "resumed in a function" && isEach && !definition.onError && functions % 6 === 2)
    changed.run = failingAtCall(3, definition.run);
  if (route === "parallel" && isEach) changed.parallel = true;
  return noted(kirke.defineTask(changed), isEach || "query" in definition);
}

export const read = (location, options) => noted(kirke.read(location, { ...retries, ...options }));
export const sql = (...template) => noted(kirke.defineTask({ query: kirke.sql(...template), ...retries }));
export const converter = (rows, options) => noted(kirke.converter(rows, { ...retries, ...options }));
export const write = (rows, location, options) => kirke.write(rows, location, effectOptions(options));
export const copy = (from, to, options) => kirke.copy(from, to, effectOptions(options));

/** What the pipeline exports besides its own tasks. */
export function routeExports() {
  if (route === "exported") return made;
  if (route === "staged") return tables.map((rows) => rows.pipe(({ count }) => count));
  return route === "resumed" ? effectOptions().after : [];
}
