import { quoteText } from "../../../../common/quote.ts";
import { choiceSetting, flagSetting, parseSettings, queryPairs, type Vocabulary } from "../../../location-settings.ts";
import { type QuerySyntax, standardSyntax } from "../contract/query-syntax.ts";
import { describeEngine, type EngineDescriptor } from "../descriptor.ts";

const vocabulary: Vocabulary = {
  title: "SQLite",
  known: ["mode", "immutable"],
  ignored: [
    ...["cache", "uri", "timeout", "check_same_thread", "pool", "connection_limit", "pool_timeout", "socket_timeout"],
    ...["busy_timeout", "journal_mode", "journal", "synchronous", "cache_size", "foreign_keys", "fk", "txlock"],
  ],
  refused: Object.fromEntries(["key", "password", "cipher"].map((name) => [name, "Decrypt the file first."])),
};

const syntax: QuerySyntax = {
  ...standardSyntax,
  text: (text) =>
    text.includes("\0") ? `(${text.split("\0").map(quoteText).join(" || char(0) || ")})` : quoteText(text),
  instant: undefined,
  casts: false,
  hasIlike: false,
  noLimit: "-1",
};

export const sqlite: EngineDescriptor = describeEngine({
  kind: "sqlite",
  title: "SQLite",
  schemes: ["sqlite", "sqlite3"],
  extensions: ["sqlite", "sqlite3", "db"],
  checkSettings(query) {
    const settings = parseSettings(queryPairs(query), vocabulary);
    const mode = choiceSetting(settings, "mode", ["ro", "rw", "rwc"]);
    return { readOnly: flagSetting(settings, "immutable") || mode === "ro" };
  },
  capabilities: { local: true, bulkFormats: ["attach"] },
  syntax,
  loadEngine: () => import("./open.ts"),
});
