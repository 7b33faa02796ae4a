import type { FormatEntry } from "../formats/catalog.ts";
import type { Mode, OptionNames } from "../graph/io-options.ts";
import type { LocationUse } from "./applicable-options.ts";
import type { Connector } from "./connector.ts";

/** What the planner and the runtime may assume of a connector. */
export interface ConnectorCapabilities {
  /** What a location holds. Files are in a format, and so take that format's options. */
  holds: "tables" | "files" | "messages";
  /** Its locations are paths on this machine. */
  local?: boolean;
  /** A write that fails leaves the target as it was. Any other connector delivers its rows piece by piece. */
  atomic?: boolean;
  /** A read gives only the rows past `ConnectorContext.position`, as a topic's does. */
  incremental?: boolean;
  /** It applies `retries` and `timeout` to each request, so the runtime leaves them alone. */
  retriesItself?: boolean;
  /** Several connections, also from other machines, can read one snapshot. */
  sharesSnapshot?: boolean;
  /** A write's transaction does not see rows that are staged after it has begun, so they are staged before. */
  stagesBeforeWrite?: boolean;
  /** The forms, best first, in which a table's rows can go to or come from another database with no staging. */
  bulkFormats?: readonly string[];
}

/** All that is known of a connector before it is loaded. Every run imports these, so they import little. */
export interface Descriptor {
  /** Names the connector in state, and so must not change. */
  kind: string;
  /** Names the connector in messages. */
  title: string;
  schemes: readonly string[];
  /** A path that ends in one of these is this connector's. */
  extensions?: readonly string[];
  /** A connection string such as `host=db dbname=shop` is this connector's if it has one of these keywords. */
  keywords?: readonly string[];
  /** Checks the settings behind a location's `?`, and says whether they forbid a write. Throws if it cannot obey one. */
  checkSettings?(query: string): { readOnly: boolean };
  /** The format of a use, where that is not the `usual` one for a file. `named` is what its name or `format` says. */
  formatOf?(use: LocationUse, named: FormatEntry | undefined, usual: string | undefined): string | undefined;
  /** The options that it takes, besides those that every connector takes. Any other is refused. */
  options: OptionNames;
  modes: readonly Mode[];
  capabilities: ConnectorCapabilities;
  load(): Promise<Connector>;
}

/** The options for logging in to a server. */
export const loginOptions = ["username", "password", "tls"] as const;
