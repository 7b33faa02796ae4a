/** Ends the process from a worker, as an unhandled Ctrl-C would, even while the main thread is in a loop. */
export function forceExit(): void {
  // For a main thread that is held in native code, which nothing can interrupt.
  setTimeout(() => process.kill(process.pid, "SIGKILL"), 2000);
  // An inspector session is the one way to run code on a busy thread. It opens no port.
  const session = new (process.getBuiltinModule("node:inspector").Session)();
  session.connectToMainThread();
  const expression = `try { process.emit("exit", 130); } finally { process.removeAllListeners("SIGINT"); }`;
  session.post("Runtime.evaluate", { expression }, () => process.kill(process.pid, "SIGINT"));
}
