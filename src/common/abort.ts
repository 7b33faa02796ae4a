import { addAbortListener } from "node:events";

/** The longest wait that `setTimeout` takes. It fires at once for a longer one. */
export const LONGEST_TIMER = 2 ** 31 - 1;

/** Calls `stop` when `signal` aborts, or `delay` milliseconds later, unless the result is disposed of first. */
export function onAbort(signal: AbortSignal, stop: () => void, delay = 0): Disposable {
  let timer: NodeJS.Timeout | undefined;
  const listener = addAbortListener(signal, () => {
    if (delay === 0) stop();
    else timer = setTimeout(stop, delay);
  });
  return {
    [Symbol.dispose](): void {
      listener[Symbol.dispose]();
      clearTimeout(timer);
    },
  };
}

/** Settles as `work` does, or rejects `grace` milliseconds after the signal aborts. User code may ignore its signal. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal, grace = 0): Promise<T> {
  return new Promise((resolve, reject) => {
    if (signal.aborted && grace === 0) reject(signal.reason);
    const listener = onAbort(signal, () => reject(signal.reason), grace);
    work.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}

/** Waits, or rejects with the signal's own reason. */
export function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout;
  const slept = new Promise<void>((resolve) => {
    timer = setTimeout(resolve, Math.min(milliseconds, LONGEST_TIMER));
  });
  return signal ? unlessAborted(slept, signal).finally(() => clearTimeout(timer)) : slept;
}
