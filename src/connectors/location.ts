import type { Connector } from "./connector.ts";
import type { Descriptor } from "./descriptor.ts";

export interface Location {
  /** The `kind` of its descriptor. */
  kind: string;
  descriptor: Descriptor;
  /** An absolute path or glob, `-`, a URL without any `jdbc:` prefix, or a connection string. It may hold credentials. */
  address: string;
  /** For people and for state: as it was given, less its credentials. */
  label: string;
  /** The credentials that `address` holds, as written and as decoded. */
  secrets: string[];
  /** Its settings forbid a write. */
  readOnly?: boolean;
}

export const isDatabase = ({ descriptor }: Location): boolean => descriptor.capabilities.holds === "tables";
export const isLocal = ({ descriptor }: Location): boolean => descriptor.capabilities.local === true;

/** Loads a location's connector on first use. */
export const connectorFor = ({ descriptor }: Location): Promise<Connector> => descriptor.load();
