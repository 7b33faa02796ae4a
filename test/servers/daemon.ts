import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const idOfNobody = (flag) => Number(execFileSync("id", [flag, "nobody"]));

/** A throw-away folder and the server that runs in it. Databases refuse to run as root, so root hands both to `nobody`. */
export function daemonHome(name, { takesRoot = false } = {}) {
  const folder = mkdtempSync(join(tmpdir(), `kirke-${name}-`));
  const user = process.getuid() === 0 && !takesRoot ? { uid: idOfNobody("-u"), gid: idOfNobody("-g") } : {};
  const own = (path) => user.uid && chownSync(path, user.uid, user.gid);
  own(folder);
  const options = { ...user, cwd: folder };
  let child = null;
  const running = () => child && child.exitCode === null && child.signalCode === null;
  const halt = async (signal) => {
    if (!running()) return;
    child.kill(signal);
    await once(child, "exit");
  };
  return {
    folder,
    own,
    halt,
    run: (program, args) => promisify(execFile)(program, args, options),
    /** Starts the server, and waits until `probe` stops throwing. */
    async start(program, args, probe) {
      const started = spawn(program, args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
      child = started;
      let log = "";
      started.stderr.on("data", (text) => {
        log = (log + text).slice(-4000);
      });
      const stopWithUs = () => started.kill("SIGQUIT");
      process.once("exit", stopWithUs);
      started.once("exit", () => process.off("exit", stopWithUs));
      for (const deadline = Date.now() + 120_000; ; await sleep(50)) {
        try {
          return await probe();
        } catch (cause) {
          if (!running() || Date.now() > deadline) throw new Error(`${name} did not start: ${log}`, { cause });
        }
      }
    },
    async remove(signal) {
      await halt(signal);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
