// A stream that is joined with a value from another branch, and then accumulated.
import { defineTask } from "kirke";

const factor = defineTask({ run: () => 2 }).pipe((n) => n + 1);

const digits = defineTask({
  *run() {
    for (let n = 0; n < 10; n++) yield n;
  },
});
const squares = defineTask({ each: digits, parallel: true, run: (n) => n * n });
const scaled = defineTask({ each: squares, needs: { factor }, parallel: true, run: (n, { factor }) => n * factor });

const sum = scaled.pipe(async (rows) => {
  let total = 0;
  for await (const n of rows) total += n;
  return total;
});

export const result = sum.pipe((n) => n + 1);
