import { quoteText } from "../../../../staging/quote.ts";
import { type QuerySyntax, standardSyntax } from "../contract/query-syntax.ts";

export const syntax: QuerySyntax = {
  ...standardSyntax,
  text: (text) =>
    text.includes("\0") ? `(${text.split("\0").map(quoteText).join(" || char(0) || ")})` : quoteText(text),
  instant: undefined,
  casts: false,
  hasIlike: false,
  noLimit: "-1",
};
