import type { Connector } from "./connector.ts";
import type { Location, LocationKind } from "./location.ts";

const database = (): Promise<{ connector: Connector }> => import("./sql/connector.ts");

const connectors: Record<LocationKind, () => Promise<{ connector: Connector }>> = {
  file: () => import("./file/connector.ts"),
  sqlite: database,
  duckdb: database,
  postgres: database,
  mysql: database,
  http: () => import("./http/connector.ts"),
  s3: () => import("./s3/connector.ts"),
  kafka: () => import("./kafka/connector.ts"),
};

/** Loads a location's connector on first use. */
export async function connectorFor({ kind }: Location): Promise<Connector> {
  return (await connectors[kind]()).connector;
}
