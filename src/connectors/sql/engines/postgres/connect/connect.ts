import { Socket, type SocketConnectOpts } from "node:net";
import type { ConnectionOptions } from "node:tls";
import pg from "pg";
import { onAbort } from "../../../../../common/abort.ts";
import { KirkeError, messageOf } from "../../../../../common/error.ts";
import type { ConnectorContext } from "../../../../connector.ts";
import type { Location } from "../../../../location.ts";
import { connectionError } from "../../server-address.ts";
import type { SessionContext } from "../../session.ts";
import { guardLogin } from "./login.ts";
import { type Candidate, type ConnectionPlan, planConnection, type ServerRole } from "./plan.ts";

const asText = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;

/** The server that each location's last connection went to. A task's other connections must see the same data. */
const chosen = new WeakMap<Location, string>();

export interface Connection {
  client: pg.Client;
  /** The schemas that the location names, with commas between them. */
  searchPath?: string;
  /** Ends the connection at once, and asks the server to stop the statement that would keep its locks. */
  sever(): void;
}

/** A socket that goes to `address`, whatever host the driver names. */
function socketTo(address: SocketConnectOpts): Socket {
  const socket = new Socket();
  const connect = socket.connect.bind(socket);
  return Object.assign(socket, { connect: () => connect({ ...address }) });
}

function newClient(plan: ConnectionPlan, server: Candidate, ssl: ConnectionOptions | false): pg.Client {
  const client = new pg.Client({
    ...plan.driver,
    stream: () => socketTo(server.address),
    // The driver sends any name that it is given as SNI, but no address.
    host: plan.sendsName ? server.host : "::",
    ssl: ssl && { ...ssl, host: server.host },
    sslnegotiation: ssl && plan.directTls ? "direct" : "postgres",
    enableChannelBinding: ssl !== false && plan.channelBinding !== "disable",
    password: async () => server.password() || Promise.reject(new Error("the server wants a password")),
    types: asText,
  } as pg.ClientConfig) as pg.Client & { getStartupConf(): object };
  guardLogin(client, plan, ssl !== false);
  const startup = { ...client.getStartupConf(), ...plan.startup };
  client.getStartupConf = () => startup;
  // A connection that breaks fails the statement that is running, or else the next.
  return client.on("error", () => {});
}

/** Why the server is not of the wanted kind, if it is not. */
async function mismatch(client: pg.Client, role: ServerRole): Promise<string | undefined> {
  if (role === "any") return undefined;
  const { rows } = await client.query(
    "select pg_catalog.pg_is_in_recovery() as standby, pg_catalog.current_setting('transaction_read_only') as readonly",
  );
  const [standby, readOnly] = [rows[0].standby === "t", rows[0].readonly === "on"];
  const fits = { primary: !standby, standby, "read-write": !readOnly, "read-only": readOnly }[role];
  return fits
    ? undefined
    : `it is not ${role.startsWith("read") ? "" : "a "}${role}, which target_session_attrs asks for`;
}

/** `final`: the server answered and said no, so that libpq would try no other. */
type Attempt = { client: pg.Client } | { error: unknown; final: boolean };

async function attempt(client: pg.Client, role: ServerRole, signal: AbortSignal): Promise<Attempt> {
  const stop = (): unknown => client.connection.stream.destroy();
  let reached = false;
  client.connection.once("connect", () => (reached = true));
  using _listener = onAbort(signal, stop);
  try {
    await client.connect();
    const why = await mismatch(client, role);
    if (!why) return { client };
    await client.end();
    return { error: new Error(why), final: false };
  } catch (error) {
    stop();
    const unavailable =
      !reached || (error as pg.DatabaseError).code === "57P03" || messageOf(error) === "timeout expired";
    return { error, final: signal.aborted || !unavailable };
  }
}

/** Tries a server with TLS and without, as far as the mode allows both. */
async function attemptServer(
  plan: ConnectionPlan,
  server: Candidate,
  role: ServerRole,
  io: ConnectorContext,
): Promise<Attempt> {
  let outcome: Attempt | undefined;
  for (const ssl of server.tls) {
    io.signal.throwIfAborted();
    outcome = await attempt(newClient(plan, server, ssl), role, io.signal);
    if ("client" in outcome) break;
    const refusedByRules = (outcome.error as pg.DatabaseError).routine === "ClientAuthentication";
    if (!refusedByRules && !/SSL/.test(messageOf(outcome.error))) break;
  }
  return outcome!;
}

/** Connects as libpq would, to the first server that answers and is of the wanted kind. Values arrive as text. */
export async function connectPostgres({ location, intent, io }: SessionContext): Promise<Connection> {
  const plan = planConnection(location, intent, io);
  const isChosen = ({ name }: Candidate): number => Number(name === chosen.get(location));
  const servers = plan.servers.toSorted((a, b) => isChosen(b) - isChosen(a));
  const failures = new Map<string, unknown>();
  for (const [role, server] of plan.roles.flatMap((role) => servers.map((server) => [role, server] as const))) {
    const outcome = await attemptServer(plan, server, role, io);
    if ("client" in outcome) {
      chosen.set(location, server.name);
      return { ...outcome, searchPath: plan.schema, sever: () => sever(outcome.client, server.address) };
    }
    failures.set(server.name, outcome.error);
    if (outcome.final) break;
  }
  const all = [...failures].map(([name, error]) => `${name}: ${messageOf(error)}`).join("; ");
  throw connectionError(location, servers.length > 1 ? new Error(all) : failures.values().next().value);
}

function sever(client: pg.Client, address: SocketConnectOpts): void {
  const { processID, secretKey } = client as pg.Client & { processID: number; secretKey: number };
  const side = new pg.Connection() as pg.Connection & {
    connect(...to: unknown[]): void;
    cancel(id: number, key: number): void;
  };
  side.on("error", () => {});
  side.once("connect", () => side.cancel(processID, secretKey));
  side.connect(address);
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
