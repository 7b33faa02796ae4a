import { quoteText } from "../../../../common/quote.ts";
import { loginOptions } from "../../../descriptor.ts";
import { type QuerySyntax, standardSyntax } from "../contract/query-syntax.ts";
import { describeEngine, type EngineDescriptor } from "../descriptor.ts";

const syntax: QuerySyntax = {
  ...standardSyntax,
  quote: "`",
  text: (text) => (/[\\\0]/.test(text) ? `_utf8mb4 X'${Buffer.from(text).toString("hex")}'` : quoteText(text)),
  instant: (utc) => `TIMESTAMP '${utc}'`,
  values(rows) {
    // MySQL and MariaDB have no form of VALUES in common.
    const selects = rows.map((row) => `SELECT ${row.map((cell, at) => `${cell} AS column_${at}`).join(", ")}`);
    return `SELECT * FROM (${selects.join(" UNION ALL ")}) AS part`;
  },
  casts: false,
  hasIlike: false,
  concat: "CONCAT",
  noLimit: "18446744073709551615",
  niladic: /^utc[-_](date|time|timestamp)$/i,
};

export const mysql: EngineDescriptor = describeEngine({
  kind: "mysql",
  title: "MySQL",
  schemes: ["mysql", "mysql2", "mariadb"],
  options: { read: [...loginOptions, "encoding"], write: loginOptions },
  capabilities: { bulkFormats: ["csv"] },
  syntax,
  loadEngine: () => import("./open.ts"),
});
