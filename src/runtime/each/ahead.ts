import type { EachProgress } from "../../state/checkpoints.ts";
import { digest } from "../../state/folder.ts";
import { decodeValue, encodeValue } from "../resume/stored-value.ts";

type Stored = NonNullable<EachProgress["ahead"]>[number];

/** One call of an effect. `gave` is set once it has succeeded. */
export interface Call {
  text: string;
  gave?: unknown[];
  stored?: Stored | null;
}

function stored({ text, gave }: Call): Stored | null {
  const bytes = encodeValue(gave);
  return bytes ? [digest(text), Buffer.from(bytes).toString("base64")] : null;
}

/** The calls of an effect that have succeeded but are not yet in its progress, as a slower one is ahead of them. */
export class CallsAhead {
  readonly #calls = new Set<Call>();
  /** Those of the run being resumed, which go by their item and not by its place. */
  readonly #earlier: Stored[];

  constructor(earlier: readonly Stored[] = []) {
    this.#earlier = [...earlier];
  }

  /** Begins the call for an item with this text. If it has `gave` already, it must not be made again. */
  begin(text: string): Call {
    const key = this.#earlier.length > 0 && digest(text);
    const at = this.#earlier.findIndex(([other]) => other === key);
    const [known] = at < 0 ? [] : this.#earlier.splice(at, 1);
    const call = { text, stored: known, gave: known && (decodeValue(Buffer.from(known[1], "base64")) as unknown[]) };
    this.#calls.add(call);
    return call;
  }

  /** The progress on disk covers these calls now. */
  forget(calls: readonly Call[]): void {
    for (const call of calls) this.#calls.delete(call);
  }

  list(): Stored[] {
    const done = [...this.#calls].filter(({ gave }) => gave);
    for (const call of done) if (call.stored === undefined) call.stored = stored(call);
    return [...this.#earlier, ...done.flatMap(({ stored }) => (stored ? [stored] : []))];
  }
}
