// Prints the last line of a CI run from vitest's report and the names of the steps that failed. A skipped test fails.
import { readFileSync } from "node:fs";

const [reportFile, ...failedSteps] = process.argv.slice(2);
const { testResults = [] } = JSON.parse(readFileSync(reportFile, "utf8") || "{}");
const tests = testResults.flatMap((file) => file.assertionResults);
const passed = tests.filter(({ status }) => status === "passed").length;

const failures = tests
  .filter(({ status }) => status !== "passed")
  .map(({ status, fullName }) => `${status}: ${fullName}`);
// A file that does not load, or an error outside any test, fails the step and no test.
const steps = failedSteps.filter((step) => step !== "tests" || !tests.some(({ status }) => status === "failed"));
failures.push(...steps.map((step) => `failed: the ${step} step`));

for (const failure of failures) console.log(failure);
console.log(`${passed} passed, ${failures.length} failed`);
process.exitCode = failures.length > 0 || passed === 0 ? 1 : 0;
