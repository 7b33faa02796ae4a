import type { Paint, Tone } from "./paint.ts";

// Each state has a shape of its own, so that none depends on colour.
const marks: Record<string, [string, Tone]> = {
  waiting: ["·", "dim"],
  running: ["▸", "cyan"],
  done: ["✓", "green"],
  kept: ["≡", "green"],
  skipped: ["-", "dim"],
  failed: ["✗", "red"],
  cancelled: ["■", "yellow"],
  killed: ["✗", "red"],
  interrupted: ["■", "yellow"],
};

/** The one-cell sign for the status of a task or a run. */
export function mark(status: string, paint: Paint): string {
  const [sign, tone] = marks[status] ?? ["?", "yellow"];
  return paint(tone, sign);
}
