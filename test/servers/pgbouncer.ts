import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { daemonHome } from "./daemon.ts";
import { queryPostgres } from "./postgres.ts";
import { findProgram, freePort } from "./programs.ts";

const program = findProgram("pgbouncer");

/** For `describeWith`. */
export const needsPgbouncer = { pgbouncer: program };

/** Starts PgBouncer in transaction mode in front of a server from `startPostgres`. */
export async function startPgbouncer(postgres) {
  const home = daemonHome("pgbouncer");
  const port = await freePort();
  const config = join(home.folder, "pgbouncer.ini");
  const lines = [
    "[databases]",
    `* = host=127.0.0.1 port=${postgres.port} user=kirke`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "auth_type = any",
    "pool_mode = transaction",
    "server_round_robin = 1",
  ];
  writeFileSync(config, lines.join("\n"));
  home.own(config);
  /** The same database, through the pooler. */
  const through = (url) => url.replace(`:${postgres.port}/`, `:${port}/`);
  await home.start(program, [config], () => queryPostgres(through(postgres.url), "select 1"));
  return { through, stop: () => home.remove("SIGKILL") };
}
