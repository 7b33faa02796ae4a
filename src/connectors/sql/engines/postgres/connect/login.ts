import type { Duplex } from "node:stream";
import type pg from "pg";
import { messageOf } from "../../../../../common/error.ts";
import type { ConnectionPlan } from "./plan.ts";

/**
 * Holds a login to `require_auth` and `channel_binding`. Call it before connecting: it must see each of the server's
 * requests before the driver does, to cut the connection off before a password can leave by a forbidden method.
 */
export function guardLogin(
  { connection }: pg.Client,
  { methods, channelBinding }: ConnectionPlan,
  encrypted: boolean,
): void {
  let state: "unasked" | "asked" | "awaiting proof" = "unasked";
  const fail = (why: string): void => {
    connection.emit("error", new Error(why));
    connection.stream.destroy();
  };
  const check = (method: string, bound = false): void => {
    const asks = `the server asks for ${method === "none" ? "no password" : `${method} authentication`}`;
    if (!methods.includes(method)) fail(`${asks}, which require_auth forbids`);
    else if (channelBinding === "require" && !(encrypted && bound))
      fail(`channel_binding is required, but ${encrypted ? `${asks} and offers none` : "there is no TLS"}`);
    if (state === "unasked") state = method === "scram-sha-256" ? "awaiting proof" : "asked";
  };
  connection.on("authenticationCleartextPassword", () => check("password"));
  connection.on("authenticationMD5Password", () => check("md5"));
  connection.on("authenticationSASL", ({ mechanisms }: { mechanisms: string[] }) =>
    check("scram-sha-256", mechanisms.includes("SCRAM-SHA-256-PLUS")),
  );
  // The driver checks the server's proof in this message, but would not notice that it never came.
  connection.on("authenticationSASLFinal", () => (state = "asked"));
  // The driver's parser throws at a method that it does not know, where nothing would catch it.
  const driver = connection as pg.Connection & { attachListeners(stream: Pick<Duplex, "on">): void };
  const attach = driver.attachListeners.bind(driver);
  const caught = (listener: (data: unknown) => void) => (data: unknown) => {
    try {
      listener(data);
    } catch (error) {
      if (!messageOf(error).startsWith("Unknown authentication")) throw error;
      fail("the server asks for GSSAPI or SSPI authentication, which Kirke does not have");
    }
  };
  driver.attachListeners = (stream) =>
    attach({ on: (event: string, listener: (data: unknown) => void) => stream.on(event, caught(listener)) } as Duplex);
  connection.once("readyForQuery", () => {
    if (state === "unasked") check("none");
    else if (state === "awaiting proof") fail("the server broke off the SCRAM exchange");
  });
}
