import { readFileSync } from "node:fs";
import type { ConnectionOptions } from "node:tls";
import { KirkeError, messageOf } from "../common/error.ts";
import type { DatabaseOptions } from "../graph/database-options.ts";
import { folded } from "./location-settings.ts";

/** Each mode, with the other words that drivers have for it. */
const modes = {
  disable: ["disabled", "false", "0"],
  prefer: ["preferred", "allow"],
  require: ["required", "noverify", "trust", "skipverify"],
  "verify-ca": [],
  "verify-full": ["verifyidentity", "true", "1"],
};

export function tlsMode(word: string): keyof typeof modes {
  const found = Object.entries(modes).find(([mode, others]) => [folded(mode), ...others].includes(folded(word)));
  if (found) return found[0] as keyof typeof modes;
  throw new KirkeError("usage", `"${word}" is not a TLS mode`, {
    hint: `Choose from ${Object.keys(modes).join(", ")}.`,
  });
}

export function pem(given: string | undefined): string | undefined {
  if (!given || given === "system") return undefined;
  try {
    return given.includes("-----BEGIN") ? given : readFileSync(given, "utf8");
  } catch (cause) {
    throw new KirkeError("usage", `cannot read a TLS file: ${messageOf(cause)}`, { cause });
  }
}

/**
 * The TLS settings to try, in order, where `false` is none. As with the servers' own clients, TLS is used where it is
 * offered, and a certificate is checked where the mode says so or an authority is given.
 */
export function tlsChoices(
  { tls }: DatabaseOptions,
  url: { mode?: string; ca?: string; cert?: string; key?: string },
): (ConnectionOptions | false)[] {
  const given = typeof tls === "object" ? tls : {};
  const named = url.mode === undefined ? (url.ca ? "require" : "prefer") : tlsMode(url.mode);
  const mode = tls === undefined ? named : !tls ? "disable" : given.verify === false ? "require" : "verify-full";
  if (mode === "disable") return [false];
  const files = { ca: pem(given.ca ?? url.ca), cert: pem(given.cert ?? url.cert), key: pem(given.key ?? url.key) };
  if (files.cert && !files.key) {
    throw new KirkeError("usage", "a client certificate is given without its key", {
      hint: "Give the key too. If it is the server's certificate, as Prisma's sslcert is, give it as sslrootcert or ssl-ca.",
    });
  }
  if (mode === "verify-full" || (url.ca === "system" && tls === undefined))
    return [{ ...files, rejectUnauthorized: true }];
  const rejectUnauthorized = mode === "verify-ca" || (files.ca !== undefined && given.verify !== false);
  const loose = { ...files, rejectUnauthorized, checkServerIdentity: () => undefined };
  return mode === "prefer" ? [loose, false] : [loose];
}
