import { existsSync } from "node:fs";
import { join } from "node:path";
import mysql from "mysql2/promise";
import { daemonHome } from "./daemon.ts";
import { findProgram, freePort } from "./programs.ts";

const mariadbd = findProgram("mariadbd");
/** KIRKE_TEST_MYSQLD names MySQL's own `mysqld`, to run every test on it in place of MariaDB. */
const preferred = process.env.KIRKE_TEST_MYSQLD;

/** The paths of MySQL's own `mysqld` in the oldest and the newest version that Kirke supports, for `startMysql`. */
export const oldestMysql = process.env.KIRKE_TEST_MYSQL_OLDEST;
export const newestMysql = process.env.KIRKE_TEST_MYSQL_NEWEST;

/** For `describeWith`. */
export const needsMysql = { "mariadb-server": preferred ?? mariadbd };
export const needsOldestMysql = { KIRKE_TEST_MYSQL_OLDEST: oldestMysql };
export const needsNewestMysql = { KIRKE_TEST_MYSQL_NEWEST: newestMysql };

const flagsOf = (settings) => Object.entries(settings).map(([name, value]) => `--${name}=${value}`);

/** Runs SQL, and gives the last statement's rows as arrays of the server's own text. */
export async function queryMysql(url, sql) {
  const connection = await mysql.createConnection({ uri: url, multipleStatements: true, charset: "utf8mb4" });
  try {
    const [rows, fields] = await connection.query({
      sql,
      rowsAsArray: true,
      typeCast: (field) => field.string("utf8"),
    });
    const several = fields && (fields[0] === undefined || Array.isArray(fields[0]));
    const last = several ? rows.at(-1) : rows;
    return Array.isArray(last) ? last : [];
  } finally {
    await connection.end();
  }
}

/**
 * Starts a throw-away server whose `root` has no password: MariaDB, or MySQL if `mysqld` is the path of its server.
 * `durable` flushes each commit, as a benchmark wants.
 */
export async function startMysql({ mysqld = preferred, durable = false, settings = {} } = {}) {
  const home = daemonHome("mysql");
  const port = await freePort();
  const socket = join(home.folder, "socket");
  // A server that starts removes the temporary tables that it finds, so each has a folder of its own for them.
  const base = ["--no-defaults", `--tmpdir=${home.folder}`, `--datadir=${join(home.folder, "data")}`];
  // conda-forge's MySQL 5.7 does not find its own error messages.
  const messages = mysqld && join(mysqld, "../../share/mysql");
  if (messages && existsSync(messages)) base.push(`--lc-messages-dir=${messages}`);
  if (mysqld && !durable) {
    base.push(...flagsOf({ "innodb-flush-method": "nosync", "innodb-doublewrite": 0, "performance-schema": 0 }));
  }
  if (mysqld) await home.run(mysqld, [...base, "--initialize-insecure"]);
  else {
    const flags = ["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"];
    await home.run(findProgram("mariadb-install-db"), [...base, ...flags]);
  }
  const all = {
    port,
    socket,
    "bind-address": "127.0.0.1",
    "character-set-server": "utf8mb4",
    "loose-mysqlx": "off",
    ...(!durable && { "innodb-flush-log-at-trx-commit": 2, "innodb-file-per-table": 0, "sync-binlog": 0 }),
    ...settings,
  };
  const args = [...base, ...flagsOf(all)];
  const urlOf = (database) => `mysql://root@127.0.0.1:${port}/${database}`;
  const url = urlOf("mysql");
  const start = () => home.start(mysqld ?? mariadbd, args, () => queryMysql(url, "select 1"));
  await start();
  let made = 0;
  return {
    url,
    port,
    socket,
    mariadb: !mysqld,
    query: queryMysql,
    /** Makes an empty database, and gives its URL. */
    async freshDatabase(name = `test_${++made}`) {
      await queryMysql(url, `create database ${name}`);
      return urlOf(name);
    },
    /** Drops every connection with no clean shutdown, and comes back on the same port. */
    restart: () => home.halt("SIGKILL").then(start),
    stop: () => home.remove("SIGKILL"),
  };
}
