import { KirkeError } from "../../../../common/error.ts";
import { quoteText } from "../../../../common/quote.ts";
import { loginOptions } from "../../../descriptor.ts";
import { type QuerySyntax, standardSyntax } from "../contract/query-syntax.ts";
import { describeEngine, type EngineDescriptor } from "../descriptor.ts";

const syntax: QuerySyntax = {
  ...standardSyntax,
  placeholder: (position) => `$${position}`,
  text(text) {
    if (text.includes("\0")) throw new KirkeError("usage", "Postgres has no text with a NUL");
    return text.includes("\\") ? `E${quoteText(text.replaceAll("\\", "\\\\"))}` : quoteText(text);
  },
  interval(amount, units) {
    // Postgres's own syntax takes only a quoted amount.
    const isOwn = amount.startsWith("'") && /^(YEAR|MONTH|DAY|HOUR|MINUTE|SECOND)\b/.test(units);
    return isOwn ? `INTERVAL ${amount} ${units}` : `(${amount} * INTERVAL '1 ${units}')`;
  },
  needsTypes: true,
};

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
