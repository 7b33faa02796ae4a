import { spawn } from "node:child_process";
import { once } from "node:events";
import { daemonHome } from "./daemon.ts";
import { findProgram, freePort } from "./programs.ts";

export const redisNeeds = { "redis-server": findProgram("redis-server") && findProgram("redis-cli") };

/** Starts Redis on loopback, with persistence on. `kill` and `start` make a crash and a restart. */
export async function startRedis({ password } = {}) {
  const home = daemonHome("redis");
  const port = String(await freePort());
  const login = password ? ["--no-auth-warning", "-a", password] : [];
  const cli = async (...args) =>
    (await home.run(findProgram("redis-cli"), ["-e", "-p", port, ...login, ...args])).stdout;
  const settings = {
    port,
    bind: "127.0.0.1",
    dir: home.folder,
    appendonly: "yes",
    save: "",
    requirepass: password ?? "",
  };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value]);
  const start = () => home.start(findProgram("redis-server"), args, () => cli("dbsize"));
  await start();
  return {
    url: `redis://${password ? `:${password}@` : ""}127.0.0.1:${port}`,
    cli,
    /** Records every command that the server gets from now on. */
    async monitor() {
      const child = spawn(findProgram("redis-cli"), ["-p", port, ...login, "monitor"]);
      let text = "";
      child.stdout.on("data", (more) => {
        text += more;
      });
      await once(child.stdout, "data");
      const stop = async () => {
        await cli("echo", "end of the record");
        while (!text.includes("end of the record")) await once(child.stdout, "data");
        child.kill();
        return text;
      };
      return { text: () => text, stop };
    },
    start,
    kill: () => home.halt("SIGKILL"),
    stop: () => home.remove("SIGKILL"),
  };
}
