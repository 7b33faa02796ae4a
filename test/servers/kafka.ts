import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

/**
 * Starts librdkafka's mock cluster inside `kcat`, on loopback. It makes a topic of four partitions on first use, and
 * keeps the last 5 MB of each.
 */
export async function startKafka({ brokers = 1 } = {}) {
  const settings = ["-X", `test.mock.num.brokers=${brokers}`];
  // The mock takes the place of the broker list, which kcat demands all the same.
  const child = spawn("kcat", ["-b", "127.0.0.1:1", ...settings, "-C", "-t", "keep"], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  const address = await new Promise<string>((resolve, reject) => {
    child.once("error", reject).once("exit", () => reject(new Error("kcat ended before its mock cluster was up")));
    createInterface(child.stderr).on("line", (line) => {
      const found = /replaced with (\S+)/.exec(line);
      if (found) resolve(found[1]!);
    });
  });

  /** Runs kcat against the cluster, and gives its output as bytes. */
  const kcat = (args: string[], input: string | Buffer = "") =>
    new Promise<Buffer>((resolve, reject) => {
      const options = { encoding: "buffer", maxBuffer: 2 ** 28 } as const;
      const client = execFile("kcat", ["-b", address, ...args], options, (error, output) =>
        error ? reject(error) : resolve(output),
      );
      client.stdin!.on("error", () => {}).end(input);
    });
  const consume = (topic: string, args: string[]) =>
    kcat(["-C", "-t", topic, "-e", "-q", "-X", "check.crcs=true", "-X", "fetch.wait.max.ms=5", ...args]);

  return {
    address,
    kcat,
    consume,
    url: (topic: string) => `kafka://${address}/${topic}`,
    /** A topic's messages as kcat reads them, each with `partition`, `offset`, `key`, `payload` and `headers`. */
    async messages(topic: string) {
      const lines = (await consume(topic, ["-J"])).toString().split("\n");
      return lines.filter(Boolean).map((line) => JSON.parse(line));
    },
    async stop() {
      process.off("exit", kill);
      if (kill()) await once(child, "exit");
    },
  };
}
