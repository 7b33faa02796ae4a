import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { connector } from "../src/connectors/database/connector.ts";
import { copyDatabase } from "../src/connectors/database/copy-database.ts";
import { diff } from "../src/connectors/database/diff.ts";
import { parseLocation } from "../src/connectors/location.ts";
import { allRows } from "../src/staging/read-rows.ts";
import { stageValue } from "../src/staging/table-writer.ts";
import { testIo } from "./io.ts";
import { needsMysql, startMysql } from "./servers/mysql.ts";
import { needsPostgres, startPostgres } from "./servers/postgres.ts";
import { testStaging } from "./staging.ts";

export const needsOf = { sqlite: {}, duckdb: {}, postgres: needsPostgres, mysql: needsMysql };
export const needsServers = { ...needsPostgres, ...needsMysql };

/** The database connector without the engine, for one test file. Servers start when they are first asked for. */
export function testDatabases() {
  const staging = testStaging();
  const folder = mkdtempSync(join(tmpdir(), "kirke-databases-"));
  const starters = {
    postgres: startPostgres,
    mysql: () => startMysql({ settings: { "local-infile": 1 } }),
    "mysql without LOAD DATA": () => startMysql({ settings: { "local-infile": 0 } }),
  };
  const started = {};
  const server = (engine) => (started[engine] ??= starters[engine]());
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
        for (const receipt of io.seen.receipts) await connector.forget(location, receipt, options, io);
        return result;
      }, settings);
    const source = (options) => (io) => connector.read(location, options, io);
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
        change(options, settings, (io) => connector.execute(location, [statements].flat(), options, io)),
      write: (rows, options, settings) =>
        change(options, settings, async (io) => {
          const { written, returned } = await connector.write(await sourceOf(rows, io), location, options, io);
          return { ...written[0], returned: returned && (await allRows(staging, returned)) };
        }),
      writeTables: (tables, options, settings) =>
        change(options, settings, async (io) => {
          const sources = {};
          for (const [name, rows] of Object.entries(tables)) sources[name] = await sourceOf(rows, io);
          return connector.writeTables(sources, location, options, io);
        }),
      change,
      copyTo: (to, { mode, source = {}, target = {}, hooks = {}, ...options } = {}, settings) =>
        to.change(target, settings, (io) =>
          copyDatabase(location, to.location, { source, target: { mode, ...target }, ...options }, io, hooks),
        ),
      diff: (other, options = {}) => task((io) => diff(location, other.location, options, io)),
    };
  }

  /** An empty database, after `statements` have been run in it. */
  async function fresh(engine, statements) {
    const url = starters[engine] ? await (await server(engine)).freshDatabase() : join(folder, `${++made}.${engine}`);
    const database = at(url);
    if (statements) await database.execute(statements);
    return database;
  }

  return { staging, folder, server, task, at, fresh };
}
