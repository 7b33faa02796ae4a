// Makes the executable for this platform and prints its path. With --if-changed, an up-to-date one is kept.
import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import {
  existsSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { executable, outFolder, root, workFolder } from "./paths.ts";

/** By default V8 makes a full collection for every few megabytes of buffers, which costs a bulk copy a fifth of its time. */
const engineFlags = ["--external-memory-accounted-in-global-limit", "--initial-old-space-size=160"];

function fingerprint(): string {
  const inputs = globSync(["src/**/*.{ts,tsx}", "build/*.ts", "package.json", "package-lock.json"], { cwd: root });
  const used = inputs.filter((path) => !/\.test(-d)?\.tsx?$/.test(path)).sort();
  return hash(
    "sha256",
    [process.version, ...used.map((path) => path + hash("sha256", readFileSync(join(root, path))))].join(),
  );
}

/** Each run adds the functions that it calls to the code cache. These two are the jobs whose start-up matters most. */
function warmUp(): void {
  const folder = mkdtempSync(join(tmpdir(), "kirke-build-"));
  const pipeline = 'import { defineTask } from "kirke"; export const one = defineTask({ run: () => 1 });';
  writeFileSync(join(folder, "one.ts"), pipeline);
  writeFileSync(join(folder, "rows.csv"), "id,name,price,day\n1,a,1.50,2024-01-31\n");
  rmSync(join(workFolder, "code-cache"), { force: true });
  try {
    for (const args of [["one.ts"], ["copy", "rows.csv", "rows.sqlite", "--table", "rows"]]) {
      const env = { KIRKE_CACHE: join(folder, "cache"), SystemRoot: process.env.SystemRoot };
      execFileSync(process.execPath, [...engineFlags, join(root, "build/warm-up.ts"), ...args], {
        cwd: folder,
        env,
        stdio: "pipe",
      });
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** pkg's command line always downloads a base Node. The module behind it takes the one that is running. */
async function inject(main: string, assets: readonly string[], output: string): Promise<void> {
  const require = createRequire(import.meta.url);
  require("@yao-pkg/pkg/lib-es5/options.js").default.set({});
  require("@yao-pkg/pkg/lib-es5/log.js").log.info = () => {};
  const platform = { darwin: "macos", win32: "win" }[process.platform as string] ?? process.platform;
  await require("@yao-pkg/pkg/lib-es5/sea.js").default(main, {
    nodePath: process.execPath,
    targets: [{ nodeRange: `node${process.versions.node}`, platform, arch: process.arch, output }],
    signature: true,
    seaConfig: {
      assets: Object.fromEntries(assets.map((name) => [name, join(workFolder, name)])),
      // NODE_OPTIONS is meant for the user's own Node, and a V8 flag in it would void the code cache.
      execArgvExtension: "none",
      execArgv: engineFlags,
    },
  });
}

async function buildExecutable(): Promise<void> {
  const [{ bundleKirke }, { makeParts }, { boot }] = await Promise.all([
    import("./bundle.ts"),
    import("./parts.ts"),
    import("./boot.ts"),
  ]);
  const bundle = await bundleKirke();
  const parts = await makeParts(bundle.packages);
  const assets = ["bundle", "code-cache", ...Object.values(parts).map(({ id }) => id)];
  for (const name of readdirSync(workFolder)) if (!assets.includes(name)) rmSync(join(workFolder, name));
  writeFileSync(join(workFolder, "bundle"), bundle.withParts(parts));
  warmUp();
  const main = join(workFolder, "main.cjs");
  writeFileSync(main, `(${boot})(require("node:sea").getRawAsset);`);
  // Whoever is running the old executable keeps it.
  const draft = join(workFolder, "draft");
  await inject(main, assets, draft);
  renameSync(draft, executable);
}

mkdirSync(workFolder, { recursive: true });
// Builds take turns. SQLite's lock is the operating system's, so a killed build leaves none behind.
const lock = new DatabaseSync(join(outFolder, "lock"), { timeout: 600_000 });
lock.exec("begin exclusive");
const stampFile = join(outFolder, "stamp");
const stamp = fingerprint();
const upToDate = existsSync(executable) && existsSync(stampFile) && readFileSync(stampFile, "utf8") === stamp;
if (!upToDate || !process.argv.includes("--if-changed")) {
  await buildExecutable();
  writeFileSync(stampFile, stamp);
}
lock.close();
console.log(executable);
