import type { ConnectionOptions } from "node:tls";
import { KirkeError } from "../../common/error.ts";
import { decoded } from "../../graph/credentials.ts";
import type { DatabaseOptions } from "../../graph/database-options.ts";
import type { ServiceOptions } from "../../graph/service-options.ts";
import { tlsChoices } from "../tls.ts";

export type AccessOptions = ServiceOptions & DatabaseOptions;

export type Credentials = { bearer: string } | { username: string; password: string };

/** Who is asking: the options say, or else the user and password of the URL, as they are written there. */
export function credentialsOf(
  { bearer, username, password }: AccessOptions,
  url: { username: string; password: string },
): Credentials | undefined {
  if (bearer !== undefined) {
    if (username !== undefined || password !== undefined)
      throw new KirkeError("usage", "bearer cannot go with username or password: a request has one login");
    if (typeof bearer === "string" && bearer.trim() !== "") return { bearer: bearer.trim() };
    throw new KirkeError("usage", `bearer is not a token: it is ${bearer === "" ? "empty" : typeof bearer}`);
  }
  const found = { username: username ?? decoded(url.username), password: password ?? decoded(url.password) };
  return found.username || found.password ? found : undefined;
}

/** The settings that Node's TLS takes. The server's certificate is verified unless the user says otherwise. */
export function tlsSettings(tls: DatabaseOptions["tls"]): ConnectionOptions {
  return tlsChoices({ tls: tls || true }, {})[0] as ConnectionOptions;
}
