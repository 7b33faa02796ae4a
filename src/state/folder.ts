import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { KirkeError, messageOf } from "../common/error.ts";
import { secretsIn } from "../graph/credentials.ts";

export function statePath(): string {
  const given = process.env.KIRKE_STATE || ".kirke";
  const isLocation =
    /^\W*[a-z][a-z\d+:]+:\/|^\s*(host|dbname|service)\s*=[^/]*$/i.test(given) || secretsIn(given).length > 0;
  if (!isLocation) return resolve(given);
  throw new KirkeError("usage", "KIRKE_STATE must be the path of a folder, but it is a URL or a connection string", {
    hint: "State is kept only in a folder. In a container, mount a volume there.",
  });
}

/** Makes the state folder, private to the user and ignored by git, and gives its path. */
export function makeStateFolder(): string {
  const folder = statePath();
  try {
    const made = mkdirSync(folder, { recursive: true, mode: 0o700 });
    if (made || (!process.env.KIRKE_STATE && !existsSync(join(folder, ".gitignore"))))
      writeFileSync(join(folder, ".gitignore"), "*\n");
  } catch (cause) {
    throw new KirkeError("io", `cannot make the state folder: ${messageOf(cause)}`, {
      hint: "Set KIRKE_STATE to a folder that you can write.",
      cause,
    });
  }
  return folder;
}

/** A path as the state knows it: relative to the working directory, so that a project can be moved. */
export const portablePath = (path: string): string => relative(process.cwd(), resolve(path)).split(sep).join("/");

export function digest(text: string): string {
  return process.getBuiltinModule("node:crypto").hash("sha256", text, "base64url").slice(0, 22);
}

/** Where a pipeline's staged tables are kept. */
export function pipelineFolder(pipeline: string): string {
  const escaped = pipeline.replace(/[^\w-]/g, (character) =>
    character === "." ? "," : `%${character.charCodeAt(0).toString(16)}`,
  );
  return join(statePath(), "pipelines", escaped.length <= 120 ? escaped : digest(pipeline));
}
