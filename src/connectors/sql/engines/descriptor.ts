import type { OptionNames } from "../../../graph/io-options.ts";
import type { ConnectorCapabilities, Descriptor } from "../../descriptor.ts";
import type { QuerySyntax } from "./contract/query-syntax.ts";
import type { Open } from "./session.ts";

export interface EngineDescriptor extends Descriptor {
  syntax: QuerySyntax;
  /** Loads the engine and its driver. */
  loadEngine(): Promise<{ open: Open }>;
}

/** What an engine says of itself. Its options and capabilities are those that not every database has. */
interface EngineTraits extends Omit<EngineDescriptor, "options" | "modes" | "capabilities" | "load"> {
  options?: OptionNames;
  capabilities: Omit<ConnectorCapabilities, "holds" | "atomic">;
}

/** Completes an engine's descriptor with what all databases share, since one connector serves them all. */
export function describeEngine({ options, capabilities, ...traits }: EngineTraits): EngineDescriptor {
  const { read = [], write = [] } = options ?? {};
  return {
    ...traits,
    options: {
      read: [...read, "table", "query", "params", "template"],
      write: [...write, "table", "toTable", "key", "addColumns", "returning", "convert", "targetTriggers"],
      execute: [...write, "params"],
    },
    modes: ["replace", "append", "merge"],
    capabilities: { ...capabilities, holds: "tables", atomic: true },
    load: async () => (await import("../connector.ts")).sqlConnector,
  };
}
