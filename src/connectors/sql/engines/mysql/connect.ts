import type { Socket } from "node:net";
import mysql, { type Connection, type SslOptions } from "mysql2";
import { KirkeError, messageOf } from "../../../../common/error.ts";
import type { ConnectorContext } from "../../../connector.ts";
import type { Location } from "../../../location.ts";
import { connectionError } from "../server-address.ts";
import type { Intent } from "../session.ts";
import { mysqlAddress } from "./address.ts";
import { CONNECTION_SETUP } from "./settings.ts";

const socketOf = (connection: Connection): Socket => (connection as unknown as { stream: Socket }).stream;

export async function connect(
  location: Location,
  intent: Intent,
  io: Pick<ConnectorContext, "signal" | "conceal">,
): Promise<Connection> {
  const { tls: choices, ...address } = mysqlAddress(location, intent);
  if (address.password) io.conceal(address.password);
  let failure: unknown;
  for (const tls of choices) {
    const connection = mysql.createConnection({
      ...address,
      // The driver checks the host's name only when it is asked to.
      ssl: tls ? ({ ...tls, verifyIdentity: !tls.checkServerIdentity } as SslOptions) : undefined,
      charset: "utf8mb4",
      connectTimeout: 30_000,
      // The server can ask for a local file only while a load runs, and whatever it names it gets that load's rows.
      flags: ["-FOUND_ROWS", intent.use === "write" ? "LOCAL_FILES" : "-LOCAL_FILES"],
      multipleStatements: intent.use === "execute",
      supportBigNumbers: true,
      bigNumberStrings: true,
      dateStrings: true,
      jsonStrings: true,
    });
    // Given an IP address, the driver would otherwise check the certificate against the name "localhost".
    Object.assign(socketOf(connection), { _host: address.host });
    connection.on("error", () => {});
    const connected = Promise.withResolvers<unknown>();
    const stop = (): void => connected.resolve(io.signal.reason);
    io.signal.addEventListener("abort", stop);
    connection.connect((error) =>
      error ? connected.resolve(error) : connection.query(CONNECTION_SETUP, connected.resolve),
    );
    failure = await connected.promise;
    io.signal.removeEventListener("abort", stop);
    if (!failure) return connection;
    sever(connection);
    if ((failure as { code?: string }).code !== "HANDSHAKE_NO_SSL_SUPPORT") break;
  }
  throw connectionError(location, failure);
}

/** Cuts the connection off, which fails whatever is running on it. */
export function sever(connection: Connection): void {
  socketOf(connection).destroy(new Error("it was closed"));
}

export const ROW_TOO_WIDE = 1118;

const hints: Record<number, string> = {
  [ROW_TOO_WIDE]:
    "Split the columns over two tables. A user with SESSION_VARIABLES_ADMIN can make a wider table, as long as each row fits.",
  1787: "With GTIDs on, MySQL 5.7 has no temporary tables in a transaction. A merge, a dry run and `returning` need MySQL 8 there.",
  1173: 'The server demands a primary key. Name one, as in key: "id".',
  3750: 'The server demands a primary key. Name one, as in key: "id".',
};

/** A server's message, with the row and the column that it names. */
export function rowError(code: "data" | "task" | "io", message: string, cause?: unknown): KirkeError {
  const row = Number(/ at row (\d+)/.exec(message)?.[1]) || undefined;
  const column = /column (?:`[^`]*`\.`[^`]*`\.)?['`](.*?)['`]/i.exec(message)?.[1];
  return new KirkeError(code, message, { row, column, cause, hint: hints[Object(cause).errno] });
}

/** The server's number for the error behind one of Kirke's, or 0. */
export const errnoOf = (error: unknown): number => Object(Object(error).cause).errno ?? 0;

export function mysqlError(cause: unknown): KirkeError {
  if (cause instanceof KirkeError) return cause;
  const { sqlState, errno = 0, fatal } = cause as { sqlState?: string; errno?: number; fatal?: boolean };
  if (fatal || /closed state/.test(messageOf(cause)))
    return new KirkeError("io", `the connection was lost: ${messageOf(cause)}`, { cause });
  // A full disk or table, a lock that was waited on too long, a killed connection.
  const passing = /^(08|40|70)/.test(sqlState ?? "") || [3, 1021, 1114, 1205, 1927].includes(errno);
  return rowError(passing ? "io" : /^(2[23]|01)/.test(sqlState ?? "") ? "data" : "task", messageOf(cause), cause);
}
