import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { parseLocation } from "../src/connectors/parse-location.ts";
import { sqlConnector } from "../src/connectors/sql/connector.ts";
import { copyDatabase } from "../src/connectors/sql/copy/copy-database.ts";
import { diff } from "../src/connectors/sql/diff/diff.ts";
import { allRows } from "../src/staging/read-rows.ts";
import { stageValue } from "../src/staging/table-writer.ts";
import { testIo } from "./io.ts";
import {
  needsMysql,
  needsNewestMysql,
  needsOldestMysql,
  newestMysql,
  oldestMysql,
  startMysql,
} from "./servers/mysql.ts";
import {
  needsNewestPostgres,
  needsOldestPostgres,
  needsPostgres,
  newestPostgres,
  oldestPostgres,
  startPostgres,
} from "./servers/postgres.ts";
import { testStaging } from "./staging.ts";

const unfriendlyPostgres = {
  client_encoding: "LATIN1",
  datestyle: "German, DMY",
  intervalstyle: "sql_standard",
  timezone: "Pacific/Chatham",
  extra_float_digits: -3,
  bytea_output: "escape",
  standard_conforming_strings: "off",
  array_nulls: "off",
  quote_all_identifiers: "on",
  default_transaction_isolation: "serializable",
  synchronous_commit: "off",
  xmloption: "document",
};

const unfriendlyMysql = {
  "init-connect": "SET NAMES latin1; SET sql_select_limit = 1, sql_safe_updates = 1",
  "max-error-count": 0,
  "character-set-server": "latin1",
  "sql-mode": "ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT,PAD_CHAR_TO_FULL_LENGTH",
  "default-time-zone": "+12:45",
  "transaction-isolation": "READ-UNCOMMITTED",
  "group-concat-max-len": 4,
  "max-join-size": 10,
  "local-infile": 1,
};

/** The kinds of server, each named with its engine first. An `ordinary` user has all rights in one database only. */
const variants = {
  postgres: { needs: needsPostgres, start: startPostgres },
  "postgres, unfriendly": { needs: needsPostgres, start: startPostgres, ordinary: true, role: unfriendlyPostgres },
  "postgres, oldest": {
    needs: needsOldestPostgres,
    start: () => startPostgres({ bin: oldestPostgres }),
    ordinary: true,
  },
  "postgres, newest": {
    needs: needsNewestPostgres,
    start: () => startPostgres({ bin: newestPostgres }),
    ordinary: true,
  },
  mysql: { needs: needsMysql, start: () => startMysql({ settings: { "local-infile": 1 } }) },
  "mysql without LOAD DATA": { needs: needsMysql, start: () => startMysql({ settings: { "local-infile": 0 } }) },
  "mysql, unfriendly": { needs: needsMysql, start: () => startMysql({ settings: unfriendlyMysql }), ordinary: true },
  "mysql, oldest": { needs: needsOldestMysql, start: () => startMysql({ mysqld: oldestMysql }), ordinary: true },
  "mysql, newest": { needs: needsNewestMysql, start: () => startMysql({ mysqld: newestMysql }), ordinary: true },
  "mysql, newest and unfriendly": {
    needs: needsNewestMysql,
    start: () => startMysql({ mysqld: newestMysql, settings: unfriendlyMysql }),
    ordinary: true,
  },
};

export const needsOf = {
  sqlite: {},
  duckdb: {},
  ...Object.fromEntries(Object.entries(variants).map(([name, { needs }]) => [name, needs])),
};
export const needsServers = { ...needsPostgres, ...needsMysql };
export const engineOf = (variant) => /^\w+/.exec(variant)[0];

/** The database connector without the engine, for one test file. Servers start when they are first asked for. */
export function testDatabases() {
  const staging = testStaging();
  const folder = mkdtempSync(join(tmpdir(), "kirke-databases-"));
  const started = {};
  const server = (engine) => (started[engine] ??= variants[engine].start());
  let made = 0;
  afterAll(async () => {
    for (const starting of Object.values(started)) await (await starting).stop();
    rmSync(folder, { recursive: true, force: true });
  });

  /** Runs `work` as a task would: with an Io of its own, whose cleanups then run. What it was told is in `seen`. */
  async function task(work, settings) {
    const io = testIo(staging, settings);
    try {
      return Object.assign(await work(io), { seen: io.seen });
    } finally {
      for (const cleanup of io.seen.cleanups) await cleanup();
    }
  }

  /** Rows are an array of objects, DuckDB SQL, or a function of the Io that gives a Source. */
  async function sourceOf(rows, io) {
    if (typeof rows === "function") return rows(io);
    return { table: () => (typeof rows === "string" ? io.staging.select(rows) : stageValue(io.staging, rows)) };
  }

  function at(url) {
    const location = parseLocation(url);
    /** As the engine does, it has the target forget a commit once that is known. */
    const change = (options, settings, work) =>
      task(async (io) => {
        const result = await work(io);
        for (const receipt of io.seen.receipts) await sqlConnector.forget(location, receipt, options, io);
        return result;
      }, settings);
    const source = (options) => (io) => sqlConnector.read(location, options, io);
    const table = async (options, io) => io.staging.stage(await (await source(options)(io)).table());
    const read = async (options) =>
      (await task(async (io) => ({ rows: await allRows(staging, await table(options, io)) }))).rows;
    return {
      url,
      location,
      source,
      read,
      table: (options) => task((io) => table(options, io)),
      /** A query's rows, as arrays. */
      query: async (query, params) => (await read({ query, params })).map(Object.values),
      execute: (statements, options = {}, settings) =>
        change(options, settings, (io) => sqlConnector.execute(location, [statements].flat(), options, io)),
      write: (rows, options, settings) =>
        change(options, settings, async (io) => {
          const { written, returned } = await sqlConnector.write(await sourceOf(rows, io), location, options, io);
          return { ...written[0], returned: returned && (await allRows(staging, returned)) };
        }),
      writeTables: (tables, options, settings) =>
        change(options, settings, async (io) => {
          const sources = {};
          for (const [name, rows] of Object.entries(tables)) sources[name] = await sourceOf(rows, io);
          return sqlConnector.writeTables(sources, location, options, io);
        }),
      change,
      copyTo: (to, { mode, source = {}, target = {}, hooks = {}, ...options } = {}, settings) =>
        to.change(target, settings, (io) =>
          copyDatabase(location, to.location, { source, target: { mode, ...target }, ...options }, io, hooks),
        ),
      diff: (other, options = {}) => task((io) => diff(location, other.location, options, io)),
    };
  }

  /** The same database as a new user, who may do `all` in it or only `select`. */
  async function asUser(variant, url, rights) {
    const { query } = await server(variant);
    const [user, admin] = [
      `user_${++made}`,
      Object.assign(new URL(url), { username: new URL((await server(variant)).url).username }),
    ];
    const database = admin.pathname.slice(1);
    const settings = { ...variants[variant].role, ...(rights === "select" && { default_transaction_read_only: "on" }) };
    const statements =
      engineOf(variant) === "mysql"
        ? [`create user ${user}@'127.0.0.1'`, `grant ${rights} on ${database}.* to ${user}@'127.0.0.1'`]
        : [
            `create user ${user}`,
            `grant ${rights} on all tables in schema public to ${user}`,
            `grant ${rights} on all sequences in schema public to ${user}`,
            `grant ${rights === "all" ? "all" : "usage"} on schema public to ${user}`,
            ...Object.entries(settings).map(([name, value]) => `alter user ${user} set ${name} = '${value}'`),
          ];
    await query(admin.href, statements.join(";"));
    return Object.assign(admin, { username: user }).href;
  }

  /** An empty database, after `statements` have been run in it. */
  async function fresh(engine, statements) {
    let url = variants[engine] ? await (await server(engine)).freshDatabase() : join(folder, `${++made}.${engine}`);
    if (variants[engine]?.ordinary) url = await asUser(engine, url, "all");
    const database = at(url);
    if (statements) await database.execute(statements);
    return database;
  }

  /** A database as a user who may only read the tables that it has now. */
  const readOnly = async (variant, { url }) => at(variants[variant] ? await asUser(variant, url, "select") : url);

  return { staging, folder, server, task, at, fresh, readOnly };
}
