import { convert } from "../../../../types/convert.ts";
import { TIMESTAMPTZ, typeInfo } from "../../../../types/logical.ts";
import { type Parser, standardParser } from "../../read/printed.ts";

export const sqliteParser: Parser = {
  isPlainCast: (type, proven) =>
    standardParser.isPlainCast(type, false) && (!proven || ["VARCHAR", "BIGINT", "DOUBLE"].includes(type)),
  parse(text, type) {
    if (["text", "blob"].includes(typeInfo(type).kind)) return standardParser.parse(text, type);
    const { value, exact } = convert(text, "VARCHAR", type);
    // SQLite's text has no type of its own, so nothing but the usual spelling is taken for one.
    const zoned = `regexp_matches(${text}, '(?i):\\d\\d(\\.\\d+)? ?(Z|UTC|GMT|[-+]\\d)')`;
    const spellings: Record<string, string> = {
      BOOLEAN: `${text} in ('0', '1')`,
      TIMESTAMP: `not ${zoned}`,
      [TIMESTAMPTZ]: zoned,
      UUID: `${value}::VARCHAR = ${text}`,
    };
    const spelled = spellings[type];
    return { value, exact: spelled ? `${exact} and coalesce(${spelled}, true)` : exact };
  },
};
