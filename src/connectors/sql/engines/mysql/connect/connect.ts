import type { Socket } from "node:net";
import { promisify } from "node:util";
import mysql, { type Connection, type QueryOptions, type ResultSetHeader, type SslOptions } from "mysql2";
import { onAbort } from "../../../../../common/abort.ts";
import type { Texts } from "../../contract/driver.ts";
import { connectionError } from "../../server-address.ts";
import type { SessionContext } from "../../session.ts";
import { mysqlAddress } from "./address.ts";
import { mysqlError } from "./errors.ts";
import { CONNECTION_SETUP } from "./settings.ts";

const socketOf = (client: Connection): Socket => (client as unknown as { stream: Socket }).stream;

export class MysqlConnection {
  client: Connection;

  constructor(client: Connection) {
    this.client = client;
  }

  /** Sends a statement. With `values` it goes as a prepared one. Its rows come as arrays. */
  send<T = ResultSetHeader>(sql: string, options: Partial<QueryOptions> = {}): Promise<T> {
    return this.call(options.values ? "execute" : "query", { sql, rowsAsArray: true, ...options });
  }

  call<T>(method: "query" | "execute" | "prepare" | "end", ...args: unknown[]): Promise<T> {
    const start = promisify(this.client[method]) as (...args: unknown[]) => Promise<T>;
    return start.apply(this.client, args).catch((error) => Promise.reject(mysqlError(error)));
  }

  async run(sql: string): Promise<number> {
    return (await this.send(sql)).affectedRows;
  }

  async texts(sql: string): Promise<Texts[]> {
    const rows = await this.send<unknown[][]>(sql);
    return rows.map((row) => row.map((value) => (value === null ? null : String(value))));
  }

  /** The values of a query that has one row or one column. */
  async values(sql: string): Promise<string[]> {
    return (await this.texts(sql)).flat() as string[];
  }

  async checksum(table: string): Promise<string> {
    return (await this.values(`checksum table ${table}`))[1]!;
  }

  /** Cuts the connection off, which fails whatever is running on it. */
  sever(): void {
    socketOf(this.client).destroy(new Error("it was closed"));
  }
}

/** Connects, and gives what `begin` makes of the connection. A failure or an abort before then closes it. */
export async function connect<T>(
  { location, intent, io }: SessionContext,
  begin: (connection: MysqlConnection) => Promise<T>,
): Promise<T> {
  const { tls: choices, ...address } = mysqlAddress(location, intent);
  if (address.password) io.conceal(address.password);
  let failure: unknown;
  for (const tls of choices) {
    const client = mysql.createConnection({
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
    Object.assign(socketOf(client), { _host: address.host });
    client.on("error", () => {});
    const connection = new MysqlConnection(client);
    using _ = onAbort(io.signal, () => connection.sever());
    failure = await new Promise((done) =>
      client.connect((error) => (error ? done(error) : client.query(CONNECTION_SETUP, done))),
    );
    if (!failure) {
      return await begin(connection).catch((error) => {
        connection.sever();
        throw error;
      });
    }
    connection.sever();
    if ((failure as { code?: string }).code !== "HANDSHAKE_NO_SSL_SUPPORT") break;
  }
  throw connectionError(location, failure);
}
