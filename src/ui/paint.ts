import { styleText } from "node:util";

export type Tone = "bold" | "dim" | "inverse" | "red" | "green" | "yellow" | "cyan";

/** Gives text a tone, or leaves it as it is where colour is not wanted. */
export type Paint = (tone: Tone, text: string) => string;

/** Colours text for a stream if that is a terminal, as `NO_COLOR` and `FORCE_COLOR` allow. */
export function paintFor(stream: NodeJS.WritableStream): Paint {
  return (tone, text) => (text ? styleText(tone, text, { stream }) : text);
}
