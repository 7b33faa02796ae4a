// Writes the declarations that the npm package carries, so that its users' compiler does not check Kirke's source.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { ownDeclarations } from "../src/cli/declarations.ts";
import { writeAll } from "../src/cli/init.ts";
import { outFolder } from "./paths.ts";

const folder = join(outFolder, "types");
rmSync(folder, { recursive: true, force: true });
writeAll(folder, Object.entries(ownDeclarations()));
