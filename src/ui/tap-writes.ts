import { StringDecoder } from "node:string_decoder";

/**
 * Offers each write to `take` first, and drops it if that returns true. `text` decodes the chunk.
 * Gives the function that ends this.
 */
export function tapWrites(stream: NodeJS.WriteStream, take: (text: () => string) => boolean): () => void {
  const { write } = stream;
  const decoder = new StringDecoder();
  let tapping = true;
  const tap = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    const text = (): string => (typeof chunk === "string" ? chunk : decoder.write(chunk));
    if (!tapping || !take(text)) return Reflect.apply(write, stream, [chunk, ...rest]);
    const done = rest.at(-1);
    if (typeof done === "function") process.nextTick(done);
    return true;
  };
  stream.write = tap;
  return () => {
    tapping = false;
    if (stream.write === tap) stream.write = write;
  };
}

/** What a program wrote for a terminal, as a log's message: without colours or the line end, and a line per redraw. */
export function asMessage(output: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are the codes for colour and for clearing a line
  const plain = output.replace(/\x1b\[[\d;]*[mK]/g, "");
  return plain.replace(/^\r/, "").replace(/\r\n?/g, "\n").trimEnd();
}
