import { existsSync } from "node:fs";
import { userInfo } from "node:os";
import pg from "pg";
import type { DatabaseOptions } from "../../../graph/database-options.ts";
import { KirkeError, messageOf } from "../../../graph/error.ts";
import type { Io } from "../../connector.ts";
import type { Location } from "../../location.ts";
import { connectionError, serverAddress, tlsChoices } from "../server-address.ts";

const asText = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;

/** Connects as libpq would: the URL first, then the PG* variables and ~/.pgpass. Values arrive as the server's text. */
export async function connect(
  location: Location,
  options: DatabaseOptions,
  io: Io,
): Promise<{ client: pg.Client; schema?: string }> {
  const { env } = process;
  const { settings, ...address } = serverAddress(location, options);
  if (env.PGPASSWORD) io.conceal(env.PGPASSWORD);
  const port = address.port ?? (Number(env.PGPORT) || 5432);
  const socket = ["/var/run/postgresql", "/tmp"].find((folder) => existsSync(`${folder}/.s.PGSQL.${port}`));
  const host = address.host ?? (env.PGHOST || socket || "localhost");
  const file = (name: string): string | undefined => settings.get(name) ?? env[`PG${name.toUpperCase()}`];
  const mode = settings.get("sslmode") ?? settings.get("ssl") ?? env.PGSSLMODE;
  const choices = host.startsWith("/")
    ? [false]
    : tlsChoices(options, { mode, ca: file("sslrootcert"), cert: file("sslcert"), key: file("sslkey") });
  let failure: unknown;
  for (const ssl of choices) {
    const client = new pg.Client({
      ...address,
      user: address.user ?? (env.PGUSER || userInfo().username),
      host,
      port,
      ssl,
      types: asText,
      keepAlive: true,
      options: settings.get("options"),
      application_name: settings.get("applicationname"),
      fallback_application_name: "kirke",
      connectionTimeoutMillis: 1000 * Number(settings.get("connecttimeout") ?? env.PGCONNECT_TIMEOUT ?? 30),
    });
    // A connection that breaks fails the statement that is running, or else the next.
    client.on("error", () => {});
    const stop = (): unknown => client.connection.stream.destroy();
    io.signal.addEventListener("abort", stop);
    try {
      await client.connect();
      return { client, schema: settings.get("currentschema") ?? settings.get("schema") };
    } catch (error) {
      stop();
      failure = error;
      if (io.signal.aborted || !/SSL|no encryption/.test(messageOf(error))) break;
    } finally {
      io.signal.removeEventListener("abort", stop);
    }
  }
  const unasked = /client password must be/.test(messageOf(failure));
  throw connectionError(location, unasked ? new Error("the server wants a password") : failure);
}

/** Ends the connection at once, and asks the server to stop the statement that would keep its locks. */
export function sever(client: pg.Client): void {
  const { processID, secretKey, host, port } = client as pg.Client & { processID: number; secretKey: number };
  const side = new pg.Connection() as pg.Connection & {
    connect(...to: unknown[]): void;
    cancel(id: number, key: number): void;
  };
  side.on("error", () => {});
  side.once("connect", () => side.cancel(processID, secretKey));
  side.connect(...(host.startsWith("/") ? [`${host}/.s.PGSQL.${port}`] : [port, host]));
  setTimeout(() => side.stream.destroy(), 2000).unref();
  client.connection.stream.destroy();
}

export function postgresError(cause: unknown): unknown {
  if (cause instanceof KirkeError) return cause;
  if (!(cause instanceof pg.DatabaseError))
    return new KirkeError("io", `the connection was lost: ${messageOf(cause)}`, { cause });
  const state = cause.code ?? "";
  const code = /^2[23]/.test(state) ? "data" : /^(08|40|53|55P03|57|58)/.test(state) ? "io" : "task";
  const [, line, named] = /COPY .*?, line (\d+)(?:, column (.*?)(?::|$))?/m.exec(cause.where ?? "") ?? [];
  const column = named ?? cause.column;
  const place = line ? `row ${line}${column ? `, column "${column}"` : ""}: ` : "";
  const detail = cause.detail && !cause.detail.startsWith("Failing row") ? `: ${cause.detail.replace(/\.$/, "")}` : "";
  return new KirkeError(code, place + cause.message + detail, {
    row: Number(line) || undefined,
    column,
    hint: cause.hint,
    cause,
  });
}
