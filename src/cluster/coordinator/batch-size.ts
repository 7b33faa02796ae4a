/** A batch should take about this long: handing it over then costs little, and losing it does too. */
const [AIM_MS, LEAST_MS] = [2000, 100];
const MOST_UNITS_AT_FIRST = 16;
const MOST_ITEMS = 1_000_000;

export interface Sizing {
  /** The items that no batch has yet. */
  left: number;
  /** The batches that the workers can have under way. */
  slots: number;
  /** The items that one worker has under way at a time. Every batch but the last is a multiple of it. */
  unit: number;
  /** Items a millisecond on one worker, once a batch has ended. */
  pace?: number;
}

/** The size of the next batch. They start small, grow to suit the pace, and shrink so that all workers end together. */
export function batchSize({ left, slots, unit, pace }: Sizing): number {
  const wanted =
    pace === undefined
      ? Math.min(left / (4 * slots), MOST_UNITS_AT_FIRST * unit)
      : Math.min(pace * AIM_MS, Math.max(left / (2 * slots), pace * LEAST_MS), MOST_ITEMS);
  return Math.min(left, Math.max(1, Math.round(wanted / unit)) * unit);
}
