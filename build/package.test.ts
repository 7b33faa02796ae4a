import { execFile } from "node:child_process";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import * as api from "../src/index.ts";
import { root, tempFolder, writeFiles } from "../test/cli.ts";
import { findProgram } from "../test/servers/programs.ts";
import { describeWith } from "../test/servers/server.ts";

// Without the variables that `npm test` sets, which would point a nested npm at this project.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(?!config_)|^npm_config_(local_)?prefix/.test(name)),
);
const exec = (cwd, program, ...args) => promisify(execFile)(program, args, { cwd, env });

/** Installs Kirke in a new project that has the headline pipeline, and runs that. */
async function installAndMigrate(source) {
  const project = tempFolder({ "package.json": "{}" });
  for (const folder of ["pipelines", "fixtures"])
    cpSync(join(root, folder), join(project, folder), { recursive: true });
  await exec(project, "npm", "install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", source);
  const { stderr } = await exec(project, join(project, "node_modules/.bin/kirke"), "pipelines/migrate.ts");
  expect(stderr).toMatch(/Wrote [1-9][\s\S]*✓ Done/);
  expect(stderr).not.toMatch(/warning/i);
  return project;
}

describeWith({ npm: findProgram("npm"), git: findProgram("git") }, "installed outside the checkout", () => {
  test("from npm pack, it runs the migration, on an old Node too, and is a library", { timeout: 600_000 }, async () => {
    const folder = tempFolder();
    const { stdout: tarball } = await exec(root, "npm", "pack", "--silent", "--pack-destination", folder);
    const project = await installAndMigrate(join(folder, tarball.trim()));

    const program = `import * as kirke from "kirke";
      console.log(JSON.stringify([Object.keys(kirke), (await kirke.run(kirke.sql\`select 1 as n\`)).results]));`;
    const { stdout } = await exec(project, process.execPath, "--input-type=module", "-e", program);
    expect(JSON.parse(stdout)).toEqual([Object.keys(api).sort(), [{ n: 1 }]]);

    const typed = 'import { param, type Task } from "kirke"; export const text: Task<string> = param({ default: 1 });';
    writeFiles(project, { "typed.mts": typed });
    const tsc = [join(root, "node_modules/typescript/bin/tsc"), "--noEmit", "--skipLibCheck", "--module", "nodenext"];
    const errors = await exec(project, process.execPath, ...tsc, "typed.mts").catch((error) => error.stdout);
    expect(errors.match(/^\S+(?=\(\d+,\d+\): error)|Task<number>/gm)).toEqual(["typed.mts", "Task<number>"]);

    // The launcher is told that this Node is too old. What it starts is not.
    const old = 'data:text/javascript,Object.defineProperty(process.versions,"node",{value:"20.0.0"})';
    const launched = exec(project, process.execPath, "--import", old, "node_modules/kirke/bin/kirke.js", "absent.ts");
    const pinned = Object.keys(JSON.parse(readFileSync(join(root, "package.json"), "utf8")).optionalDependencies);
    const hasPinned = pinned.some((name) => existsSync(join(project, "node_modules", name)));
    await expect(launched).rejects.toMatchObject({
      code: 2,
      stderr: expect.stringContaining(hasPinned ? "no such file" : "needs Node 24"),
    });
  });

  test("from a git URL, it runs the migration", { timeout: 600_000 }, async () => {
    const repository = tempFolder();
    for (const path of ["bin", "src", "package.json", "package-lock.json"]) {
      cpSync(join(root, path), join(repository, path), { recursive: true });
    }
    await exec(repository, "git", "init", "-q");
    await exec(repository, "git", "add", ".");
    await exec(
      repository,
      "git",
      "-c",
      "user.name=Kirke",
      "-c",
      "user.email=kirke@localhost",
      "commit",
      "-qm",
      "Kirke",
    );
    await installAndMigrate(`git+file://${repository}`);
  });
});
