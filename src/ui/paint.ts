import { styleText } from "node:util";

export type Tone = "bold" | "dim" | "inverse" | "red" | "green" | "yellow" | "cyan";

/** Gives text a tone, or leaves it as it is where colour is not wanted. */
export type Paint = (tone: Tone, text: string) => string;

/** Colours text for a stream if that is a terminal, as `NO_COLOR` and `FORCE_COLOR` allow. */
export function paintFor(stream: NodeJS.WritableStream): Paint {
  return (tone, text) => (text ? styleText(tone, text, { stream }) : text);
}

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
