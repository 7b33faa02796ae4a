import { parentPort, workerData } from "node:worker_threads";
import { TerminalLease, type TuiSettings } from "./protocol.ts";

/** A run that ends sooner never loads Ink, and never flashes a screen. */
const QUIET_START_MS = 300;

const settings: TuiSettings = workerData;

// This thread's own copy of the environment: the user's settings for their code are not meant for React and Ink.
process.env.NODE_ENV = "production";
delete process.env.DEV;

// Until there is a listener, the main thread's messages wait in the port.
setTimeout(
  async () => {
    if (Atomics.load(settings.lease, 0) !== TerminalLease.free) return;
    (await import("./session.ts")).runSession(settings, parentPort!);
  },
  settings.lasting ? 0 : QUIET_START_MS,
);
