#!/usr/bin/env node
// This is CommonJS, so that it starts on any Node and before anything has used libuv's thread pool.

function runOnPinnedNode() {
  const { dirname, join } = require("node:path");
  const pinned = Object.keys(require("../package.json").optionalDependencies).flatMap((name) => {
    try {
      const manifest = require.resolve(`${name}/package.json`);
      return join(dirname(manifest), require(manifest).bin.node);
    } catch {
      return []; // It is for another platform.
    }
  });
  if (pinned.length === 0) {
    console.error(`kirke needs Node 24 or later: this is Node ${process.versions.node}`);
    process.exit(2);
  }
  const child = require("node:child_process").spawn(pinned[0], process.argv.slice(1), { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("exit", (code, signal) => process.exit(code ?? 128 + require("node:os").constants.signals[signal]));
}

if (Number.parseInt(process.versions.node, 10) < 24) {
  runOnPinnedNode();
} else {
  require("./own-source.js");
  require("../src/cli/start.ts");
}
