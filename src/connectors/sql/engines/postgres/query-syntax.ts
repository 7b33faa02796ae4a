import { KirkeError } from "../../../../common/error.ts";
import { quoteText } from "../../../../staging/quote.ts";
import { type QuerySyntax, standardSyntax } from "../contract/query-syntax.ts";

export const syntax: QuerySyntax = {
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
