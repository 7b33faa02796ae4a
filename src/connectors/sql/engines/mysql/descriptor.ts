import { loginOptions } from "../../../descriptor.ts";
import { describeEngine, type EngineDescriptor } from "../descriptor.ts";
import { syntax } from "./query-syntax.ts";

export const mysql: EngineDescriptor = describeEngine({
  kind: "mysql",
  title: "MySQL",
  schemes: ["mysql", "mysql2", "mariadb"],
  options: { read: [...loginOptions, "encoding"], write: loginOptions },
  capabilities: { bulkFormats: ["csv"] },
  syntax,
  loadEngine: () => import("./open.ts"),
});
