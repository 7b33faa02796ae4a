import { KirkeError } from "../../../../common/error.ts";
import type { TableDef } from "../../schema/model.ts";
import { type Bulk, batchSql, ORDINAL, standardBulk } from "../contract/bulk.ts";
import { loadMysql } from "./bulk/load.ts";
import { mysqlStream, readMysql } from "./bulk/read.ts";
import { tolerating } from "./connect/errors.ts";
import { quote } from "./dialect.ts";
import type { MysqlDriver } from "./driver.ts";
import { TABLE_OPTIONS } from "./row-width.ts";

function rowId({ columns }: TableDef): string {
  const numbered = columns.find(({ identity }) => identity);
  if (numbered) return quote(numbered.name);
  throw new KirkeError(
    "usage",
    "returning needs the rows to have the primary key, or the table to have an AUTO_INCREMENT column",
  );
}

/** Even the most exact collation of MySQL 5.7 ignores trailing spaces, so one row would replace another. */
async function refusePaddedKeys(driver: MysqlDriver, batch: string, key: readonly string[]): Promise<void> {
  for (const column of key) {
    const name = quote(column);
    const [padded] = await driver.values(
      `select ${name} from ${batch} where collation(${name}) = 'utf8mb4_bin' and ${name} like '% ' limit 1`,
    );
    if (!padded) continue;
    throw new KirkeError("data", `MySQL 5.7 cannot tell the key "${padded}" from one with no space at its end`, {
      column,
      hint: "Trim the keys, or use MySQL 8.",
    });
  }
}

export function mysqlBulk(driver: MysqlDriver): Bulk {
  const { dialect, server } = driver;
  const standard = standardBulk(driver, dialect, rowId);
  return {
    ...standard,
    read: (selection) => readMysql(driver, selection),
    stream: (table) => (driver.context.intent.encoding ? undefined : mysqlStream(driver, table)),
    takes: ({ engine }) => engine === "mysql",
    load: async (load) => ({ stored: await loadMysql(driver, load), skipped: 0 }),

    /** A batch table need not roll back, so it can be in an engine that takes wider rows than InnoDB does. */
    async createBatch(name, columns) {
      const create = batchSql(dialect, name, "bigint not null auto_increment primary key", columns);
      if (await tolerating(["rowTooWide"], driver.run(`${create} ${TABLE_OPTIONS}`)))
        await driver.run(`${create} engine = MyISAM`);
    },

    /** Allowed to join by hash, MariaDB does so even where there is an index, and reads the whole table. */
    async prepareBatch(batch, key, indexed) {
      if (server.mariadb) await driver.run(`set join_cache_level = ${indexed ? 2 : 4}`);
      if (server.version < 80_000) await refusePaddedKeys(driver, batch, key);
    },

    /** MySQL 5.7 has no window functions, and does not let a statement name a temporary table twice. */
    async lastRows(batch, key) {
      if (server.version >= 80_000) return standard.lastRows(batch, key);
      await driver.run(`create temporary table ${batch}_last (${ORDINAL} bigint primary key) ${TABLE_OPTIONS}`);
      await driver.run(`insert into ${batch}_last select max(${ORDINAL}) from ${batch} group by ${dialect.list(key)}`);
      return `(select b.* from ${batch} as b join ${batch}_last using (${ORDINAL}))`;
    },
  };
}
