// One value feeds two branches, which run side by side and meet again.
import { defineTask } from "kirke";

const four = defineTask({ run: () => 2 }).pipe((n) => n * 2);
const square = four.pipe((n) => n * n);
const fivefold = four.pipe((n) => n * 5);
const sum = defineTask({ needs: { square, fivefold }, run: ({ square, fivefold }) => square + fivefold });

export const result = sum.pipe((n) => n * 2);
