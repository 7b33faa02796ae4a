import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { isExecutable, partFile } from "../load/parts.ts";
import { shellWord } from "../ui/paths.ts";
import { visible } from "../ui/visible.ts";
import { declarationFiles } from "./declarations.ts";
import { exampleFiles, settingsFiles, TYPES_FOLDER } from "./init-files.ts";

/** Writes new files. */
export function writeAll(folder: string, files: readonly [string, string][]): void {
  for (const [path, contents] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), contents, { flag: "wx" });
  }
}

function writeTypes(folder: string): void {
  rmSync(folder, { recursive: true, force: true });
  if (isExecutable) cpSync(dirname(partFile("declarations")), folder, { recursive: true });
  else writeAll(folder, Object.entries(declarationFiles()));
}

/** Starts a project. It overwrites nothing but its own type declarations, so running it again updates those. */
export async function initCommand(folder = "."): Promise<void> {
  const exists = (path: string): boolean => existsSync(join(folder, path));
  const inTheWay = [...Object.keys(exampleFiles), "kirke.edn", "kirke.yaml", "kirke.yml"].find(exists);
  const files = Object.entries({ ...(inTheWay ? {} : exampleFiles), ...settingsFiles }).filter(
    ([path]) => !exists(path),
  );
  const keptTsconfig = exists("tsconfig.json") && !exists(TYPES_FOLDER);
  writeAll(folder, files);
  writeTypes(join(folder, TYPES_FOLDER));

  const lines = [...files.map(([path]) => path), `${TYPES_FOLDER}/`].map(
    (path) => `Wrote ${visible(join(folder, path))}`,
  );
  if (keptTsconfig)
    lines.push(`Kept tsconfig.json. For types, map "kirke" to ./${TYPES_FOLDER}/kirke/index.d.ts in its paths.`);
  const enter = resolve(folder) === process.cwd() ? "" : `cd ${shellWord(folder)} && `;
  if (inTheWay) lines.push(`Left out the example: ${inTheWay} is already there.`);
  else lines.push("", `Run it:   ${enter}kirke`, `Test it:  ${enter}kirke test`);
  console.error(lines.join("\n"));
}
