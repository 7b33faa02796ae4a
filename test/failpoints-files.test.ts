import { testFailpoints } from "./failpoints.ts";
import { localTargets } from "./fault-targets.ts";

for (const target of localTargets()) {
  testFailpoints(target.name, target.table ? "database.commit" : "file.rename", () => target);
}
