import { quoteText } from "../../../../common/quote.ts";

/** How an engine spells the parts of a query that Kirke writes for a user, as it does from HoneySQL. */
export interface QuerySyntax {
  /** The mark around a name. */
  quote: string;
  /** `position` counts from 1. */
  placeholder(position: number): string;
  /** A literal that no setting of the server makes it read differently. */
  text(text: string): string;
  /** A literal for a time in UTC. An engine that lacks such a type compares the text. */
  instant?(utc: string): string;
  /** `amount` is SQL. */
  interval(amount: string, units: string): string;
  /** Rows of SQL as a query. */
  values(rows: readonly string[][]): string;
  /** A value can be cast to DOUBLE PRECISION, BIGINT, INTERVAL and the timestamp types, and arithmetic keeps its type. */
  casts: boolean;
  /** The engine finds no type for text in some places, divides whole decimals as integers, and rounds only decimals. */
  needsTypes: boolean;
  hasIlike: boolean;
  /** The function to use where `||` does not join text. */
  concat?: string;
  /** What stands for "no limit" where OFFSET needs a LIMIT. */
  noLimit?: string;
  /** The engine's own words that stand for a value. */
  niladic?: RegExp;
}

export const standardSyntax: QuerySyntax = {
  quote: '"',
  placeholder: () => "?",
  text: quoteText,
  instant: (utc) => `TIMESTAMPTZ '${utc}+00'`,
  interval: (amount, units) => `INTERVAL (${amount}) ${units}`,
  values: (rows) => `VALUES ${rows.map((row) => `(${row.join(", ")})`).join(", ")}`,
  casts: true,
  needsTypes: false,
  hasIlike: true,
};
