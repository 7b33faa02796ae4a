import { choiceSetting, flagSetting, parseSettings, queryPairs, type Vocabulary } from "../../../location-settings.ts";
import { standardSyntax } from "../contract/query-syntax.ts";
import { describeEngine, type EngineDescriptor } from "../descriptor.ts";

const vocabulary: Vocabulary = {
  title: "DuckDB",
  known: ["access_mode", "read_only"],
  aliases: { "duckdb.read_only": "read_only" },
  ignored: ["threads", "jdbc_stream_results"],
  refused: { memory_limit: "Use --memory." },
};

export const duckdb: EngineDescriptor = describeEngine({
  kind: "duckdb",
  title: "DuckDB",
  schemes: ["duckdb"],
  extensions: ["duckdb"],
  checkSettings(query) {
    const settings = parseSettings(queryPairs(query), vocabulary);
    const mode = choiceSetting(settings, "access_mode", ["read_only", "read_write", "automatic"]);
    return { readOnly: flagSetting(settings, "read_only") || mode === "read_only" };
  },
  capabilities: { local: true, stagesBeforeWrite: true },
  syntax: standardSyntax,
  loadEngine: () => import("./open.ts"),
});
