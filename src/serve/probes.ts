import { hash } from "node:crypto";
import { statSync } from "node:fs";
import { quoteName } from "../common/quote.ts";
import type { Connector, ConnectorContext } from "../connectors/connector.ts";
import { connectorFor, isDatabase } from "../connectors/location.ts";
import type { UsedLocation } from "../runtime/run-context.ts";
import { withConnectorContext } from "../runtime/standalone-context.ts";
import { withProof } from "../staging/table.ts";

/** Gives a token that changes when what it looks at does. */
export type Probe = (signal: AbortSignal) => Promise<string>;

/** Looks at a path and not at an open file, so a save by rename is a change like any other. */
export function pathProbe(path: string): Probe {
  return async () => {
    const stats = statSync(path, { bigint: true });
    return `${stats.ino} ${stats.size} ${stats.mtimeNs}`;
  };
}

/** A digest of what a read gives. The rows' order does not count, since a database keeps none. */
async function digestOf(
  connector: Connector,
  { location, options }: UsedLocation,
  io: ConnectorContext,
): Promise<string> {
  const source = await connector.read(location, options, io);
  if (source.value !== undefined) return hash("sha256", source.value);
  return withProof(await source.table(), async ({ columns, sql }) => {
    const row = `row(${columns.map(({ name }) => quoteName(name)).join(", ") || "1"})`;
    const sum = `count(*) || ' ' || coalesce(sum(md5_number(cast(${row} as VARCHAR)) >> 64), 0)`;
    return JSON.stringify([columns.map(({ name }) => name), await io.staging.texts(`select ${sum} from (${sql})`)]);
  });
}

export function readProbe(read: UsedLocation): Probe {
  let last: { version: string | undefined; digest: string } | undefined;
  return async (signal) => {
    const { location, options } = read;
    const connector = await connectorFor(location);
    const look = async (io: ConnectorContext): Promise<string> => {
      const version = await connector.version?.(location, options, io);
      const isOneTable = isDatabase(location) && (options.table ?? options.query) !== undefined;
      if (version !== undefined && !isOneTable) return version;
      // A database file's version changes with any of its tables, so it only tells when to look closer.
      if (!last || version === undefined || version !== last.version) {
        const reject = options.onError && (async () => {});
        last = { version, digest: await digestOf(connector, read, { ...io, reject }) };
      }
      return last.digest;
    };
    return withConnectorContext(look, { signal });
  };
}
