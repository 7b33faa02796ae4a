import { execFileSync, spawnSync } from "node:child_process";
import { cpus, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { Data, shapes } from "./data.ts";
import type { Job, Peer, Race } from "./job.ts";
import { clusterJobs } from "./jobs/cluster.ts";
import { databaseJobs } from "./jobs/databases.ts";
import { engineJobs } from "./jobs/engine.ts";
import { fileJobs } from "./jobs/files.ts";
import { serviceJobs } from "./jobs/services.ts";
import { type Figures, race } from "./measure.ts";
import { stopServers } from "./servers.ts";
import { executable, remove, root } from "./workspace.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rows: { type: "string", default: "1000,1000000,10000000" },
    shapes: { type: "string", default: Object.keys(shapes).join(",") },
    rounds: { type: "string", default: "3" },
    baseline: { type: "string" },
    alone: { type: "boolean", default: false },
  },
});

const pattern = new RegExp(positionals.join("|"), "i");
const jobs = [...fileJobs, ...databaseJobs, ...engineJobs, ...serviceJobs, ...clusterJobs].filter(({ name }) =>
  pattern.test(name),
);
const installed = (program: string): boolean =>
  spawnSync("sh", ["-c", `PATH=$PATH:/usr/sbin command -v ${program}`]).status === 0;

const time = (seconds: number): string =>
  seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(2)} s`;

function comparison({ name, faster, within }: Peer, theirs: Figures, ours: Figures): string {
  const ratio = ours.seconds / theirs.seconds;
  const met = faster ? 1 / ratio >= faster : ratio <= (within ?? Number.POSITIVE_INFINITY);
  const result = faster ? `${(1 / ratio).toFixed(2)}x as fast` : `${ratio.toFixed(2)}x its time`;
  return `${name} | ${time(theirs.seconds)} | ${result} | ${faster || within ? `${faster ?? within}x ${met ? "met" : "**missed**"}` : ""}`;
}

/** The same command on the executable that `--baseline` names. */
function baselineOf(runner: Race["kirke"]): Peer[] {
  const { command } = runner;
  if (!values.baseline || !command.includes(executable)) return [];
  const swap = (text: string): string => text.replaceAll(executable, resolve(values.baseline!));
  return [
    {
      ...runner,
      name: "the baseline",
      command: typeof command === "string" ? swap(command) : command.map(swap),
      within: 1.1,
    },
  ];
}

async function report(job: Job, data: Data): Promise<void> {
  const label = `| ${job.name} | ${job.fixed ? "" : `${data.shape}, ${data.rows.toLocaleString("en")}`}`;
  const missing = job.needs?.filter((program) => !installed(program)) ?? [];
  if (missing.length > 0) return console.log(`${label} | not run: needs ${missing.join(", ")} |`);
  remove(".kirke");
  const { kirke, peers = [], env, stop } = await job.prepare(data);
  const raced = [...(values.alone ? [] : peers), ...baselineOf(kirke)];
  try {
    const [ours, ...theirs] = await race([{ name: "kirke", ...kirke }, ...raced], Number(values.rounds), env);
    const own = `${label} | ${time(ours!.seconds)} | ${ours!.megabytes?.toFixed(0) ?? ""}`;
    const lines = raced.map((peer, at) => `${at === 0 ? own : "| | | |"} | ${comparison(peer, theirs[at]!, ours!)} |`);
    console.log(lines.join("\n") || `${own} | | | | |`);
  } finally {
    await stop?.();
  }
}

execFileSync(process.execPath, [join(root, "build/build.ts"), "--if-changed"]);
process.once("SIGINT", () => process.exit(130));
console.log(
  `${cpus().length} cores (${cpus()[0]?.model.trim()}), ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}\n`,
);
console.log("| Job | Data | Kirke | MB | Peer | Time | Kirke is | Target |\n|---|---|--:|--:|---|--:|---|---|");
const inputs = values.rows
  .split(",")
  .flatMap((rows) => values.shapes.split(",").map((shape) => new Data(shape, Number(rows))));
const runs = [
  ...inputs.flatMap((data) => jobs.filter(({ fixed }) => !fixed).map((job) => [job, data] as const)),
  ...jobs.filter(({ fixed }) => fixed).map((job) => [job, new Data("mixed", 1_000_000)] as const),
];
for (const [job, data] of runs) {
  await report(job, data).catch((error) => {
    process.exitCode = 1;
    console.log(
      `| ${job.name} | ${data.shape}, ${data.rows} | failed: ${String(error.message).replaceAll("\n", " ")} |`,
    );
  });
}
await stopServers();
process.exit();
