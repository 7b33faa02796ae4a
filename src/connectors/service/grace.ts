import { addAbortListener } from "node:events";

/** How long a request that is under way may go on after an abort. Its answer spares a resume from sending it again. */
export const GRACE = 3000;

/** Calls `stop` a while after `signal` aborts, unless the result is disposed of first. */
export function afterAbort(signal: AbortSignal, delay: number, stop: () => void): Disposable {
  let timer: NodeJS.Timeout | undefined;
  const listener = addAbortListener(signal, () => {
    timer = setTimeout(stop, delay);
  });
  return {
    [Symbol.dispose](): void {
      listener[Symbol.dispose]();
      clearTimeout(timer);
    },
  };
}
