import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join, parse } from "node:path";
import { KirkeError, messageOf } from "../common/error.ts";
import { makeStateFolder } from "../state/folder.ts";
import { visible } from "../ui/visible.ts";
import { asDot, asMermaid, asOutline, asSvg } from "./graph-formats.ts";
import { loadQuietly } from "./pipeline-command.ts";
import { writeOut } from "./print.ts";

const formats = { text: asOutline, dot: asDot, mermaid: asMermaid, svg: asSvg };
const viewers: Partial<Record<NodeJS.Platform, string>> = { darwin: "open", win32: "explorer" };

async function open(path: string): Promise<void> {
  const viewer = spawn(viewers[process.platform] ?? "xdg-open", [path], { detached: true, stdio: "ignore" });
  await once(viewer, "spawn").catch((cause) => {
    throw new KirkeError("io", `cannot start a viewer: ${messageOf(cause)}`, {
      hint: "Open the file in a browser.",
      cause,
    });
  });
}

export interface GraphFlags {
  format: keyof typeof formats;
  only?: string[];
  open?: boolean;
}

/** Draws a pipeline. It needs no params and runs no task. */
export async function graphCommand(file: string, flags: GraphFlags): Promise<void> {
  const { graph } = await loadQuietly(file);
  graph.refuseProblems();
  const nodes = graph.select({ only: flags.only });
  if (flags.open) {
    const path = join(makeStateFolder(), `${parse(file).name}.svg`);
    writeFileSync(path, await asSvg(nodes));
    console.error(`The picture is in ${visible(path)}`);
    await open(path);
  } else await writeOut(await formats[flags.format](nodes));
}
