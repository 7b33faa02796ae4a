// (1 + 1) × 2. Try: kirke pipelines/chain.ts --print result
import { defineTask } from "kirke";

export const result = defineTask({ run: () => 1 })
  .pipe((n) => n + 1)
  .pipe((n) => n * 2);
