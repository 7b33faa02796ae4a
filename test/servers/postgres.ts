import { globSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { daemonHome } from "./daemon.ts";
import { findProgram, freePort } from "./programs.ts";

const initdb = findProgram("initdb", globSync("/usr/lib/postgresql/*/bin").sort().reverse());

/** The bin folders of the oldest and the newest Postgres that Kirke supports, for `startPostgres({ bin })`. */
export const oldestPostgres = process.env.KIRKE_TEST_POSTGRES_OLDEST;
export const newestPostgres = process.env.KIRKE_TEST_POSTGRES_NEWEST;

/** For `describeWith`. */
export const needsPostgres = { postgresql: initdb };
export const needsOldestPostgres = { KIRKE_TEST_POSTGRES_OLDEST: oldestPostgres };
export const needsNewestPostgres = { KIRKE_TEST_POSTGRES_NEWEST: newestPostgres };

/** A connection whose `query` gives the last statement's rows as arrays of the server's own text. */
export async function connectPostgres(url) {
  const client = new pg.Client({ connectionString: url, types: { getTypeParser: () => String } });
  client.on("error", () => {});
  await client.connect();
  return {
    query: async (text) => [await client.query({ text, rowMode: "array" })].flat().at(-1).rows,
    end: () => client.end(),
  };
}

/** Runs SQL on a connection of its own. */
export async function queryPostgres(url, text) {
  const { query, end } = await connectPostgres(url);
  return query(text).finally(end);
}

/** Waits until a connection to this database is queued for a lock. */
export async function someoneWaits(url) {
  const waiting =
    "select from pg_locks join pg_stat_activity using (pid) where not granted and datname = current_database()";
  while ((await queryPostgres(url, waiting)).length === 0) await sleep(20);
}

/**
 * Starts a throw-away Postgres that trusts the user `kirke`. `durable` leaves fsync on, as a benchmark or a crash test
 * wants. `prepare` may change the data folder before the server starts. `bin` is the bin folder of another version.
 */
export async function startPostgres({ bin = dirname(initdb), durable = false, settings = {}, prepare } = {}) {
  const home = daemonHome("postgres");
  const port = await freePort();
  const data = join(home.folder, "data");
  await home.run(join(bin, "initdb"), ["-D", data, "-U", "kirke", "-A", "trust", "-E", "UTF8", "--locale=C", "-N"]);
  await prepare?.(data, home);
  const urlOf = (database) => `postgres://kirke@127.0.0.1:${port}/${database}`;
  const url = urlOf("postgres");
  const all = {
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: home.folder,
    fsync: durable,
    ...settings,
  };
  const args = ["-D", data, ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)];
  const start = () => home.start(join(bin, "postgres"), args, () => queryPostgres(url, "select 1"));
  await start();
  let made = 0;
  return {
    url,
    port,
    bin,
    socketFolder: home.folder,
    query: queryPostgres,
    /** Makes an empty database, and gives its URL. */
    async freshDatabase(name = `test_${++made}`, clauses = "") {
      await queryPostgres(url, `create database ${name} ${clauses}`);
      return urlOf(name);
    },
    /** Drops every connection with no clean shutdown, and comes back on the same port. */
    restart: () => home.halt("SIGQUIT").then(start),
    stop: () => home.remove("SIGQUIT"),
  };
}
