import { loginOptions } from "../../../descriptor.ts";
import { describeEngine, type EngineDescriptor } from "../descriptor.ts";
import { syntax } from "./query-syntax.ts";

export const postgres: EngineDescriptor = describeEngine({
  kind: "postgres",
  title: "Postgres",
  schemes: ["postgres", "postgresql", "postgis"],
  keywords: ["host", "hostaddr", "port", "dbname", "user", "password", "service", "sslmode"],
  options: { read: [...loginOptions, "encoding", "rowSecurity"], write: loginOptions },
  capabilities: { sharesSnapshot: true, bulkFormats: ["binary", "csv"] },
  syntax,
  loadEngine: () => import("./open.ts"),
});
