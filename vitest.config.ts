import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

export default defineConfig({
  resolve: { alias: [{ find: /^kirke$/, replacement: fileURLToPath(new URL("src/index.ts", import.meta.url)) }] },
  test: {
    include: ["{src,test,pipelines,build,bench,docs}/**/*.test.{ts,tsx}"],
    exclude: ["**/node_modules/**", "build/out/**"],
    // Tests start servers and whole processes, often on two busy cores.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    testTimeout: 60_000,
    hookTimeout: 120_000,
    env: { UV_THREADPOOL_SIZE: "16" },
    typecheck: {
      enabled: true,
      include: ["{src,test}/**/*.test-d.ts"],
      tsconfig: "test/tsconfig.json",
      ignoreSourceErrors: true,
    },
  },
});
