import { type Bulk, batchSql, standardBulk } from "../contract/bulk.ts";
import { reuseBatch } from "./building.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { clearTables } from "./clear.ts";
import { loadPostgres, withRouted } from "./load.ts";
import { readPostgres, streamOf } from "./read.ts";

export function postgresBulk(catalog: PostgresCatalog): Bulk {
  const { driver, dialect } = catalog;
  return {
    ...standardBulk(driver, dialect),
    read: (selection) => readPostgres(catalog, selection),
    stream: (table, ownRows) => streamOf(catalog, table, ownRows),
    takes: (stream) => "open" in stream,
    load: (load) => loadPostgres(catalog, load),
    clear: (...what) => clearTables(catalog, ...what),
    async createBatch(name, columns) {
      const list = columns.map((column) => dialect.columnSql(column));
      if (driver.savesLocks && (await reuseBatch(driver, name, list))) return;
      const ordinal = driver.since(10, "bigint generated always as identity (cache 1000)", "bigserial");
      await driver.run(`${batchSql(dialect, name, ordinal, columns)} on commit drop`);
    },
    async prepareBatch(batch, key) {
      await driver.run(`analyze ${batch} (${dialect.list(key)})`);
    },
    async insert(table, sql) {
      const [count, routed] = await withRouted(catalog, table.sql, () => driver.run(sql));
      return count + routed;
    },
    async insertTracked(_table, insert) {
      const added = `with added as (${insert} returning *) select * from added`;
      const count = await driver.run(`create temporary table kirke_returned on commit drop as ${added}`);
      return { count, stored: "from kirke_returned as t" };
    },
  };
}
