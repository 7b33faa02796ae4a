import { readFileSync } from "node:fs";
import type { ConnectionOptions } from "node:tls";
import { KirkeError, messageOf } from "../common/error.ts";
import type { DatabaseOptions } from "../graph/database-options.ts";
import { folded } from "./location-settings.ts";

export type TlsMode = "disable" | "prefer" | "require" | "verify-ca" | "verify-full";

const modes: Record<string, TlsMode> = {
  disable: "disable",
  disabled: "disable",
  false: "disable",
  allow: "prefer",
  prefer: "prefer",
  preferred: "prefer",
  require: "require",
  required: "require",
  noverify: "require",
  trust: "require",
  verifyca: "verify-ca",
  verifyfull: "verify-full",
  verifyidentity: "verify-full",
  true: "verify-full",
  1: "verify-full",
  0: "disable",
  skipverify: "require",
};

/** The mode that one of the drivers' words for it means. */
export function tlsMode(word: string): TlsMode {
  if (Object.hasOwn(modes, folded(word))) return modes[folded(word)]!;
  throw new KirkeError("usage", `"${word}" is not a TLS mode`, {
    hint: "Choose from disable, prefer, require, verify-ca, verify-full.",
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
