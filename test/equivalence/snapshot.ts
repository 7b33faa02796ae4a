// Reads what a run left, with each engine's own client and none of Kirke's code.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { extname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { DuckDBInstance } from "@duckdb/node-api";
import { queryMysql } from "../servers/mysql.ts";
import { connectPostgres } from "../servers/postgres.ts";

/** Opens a database of each engine, as a `query` that gives rows as arrays and an `end`. */
const clients = {
  sqlite(path) {
    const database = new DatabaseSync(path, { readBigInts: true, returnArrays: true });
    return { query: (sql) => database.prepare(sql).all(), end: () => database.close() };
  },
  async duckdb(path) {
    const instance = await DuckDBInstance.create(path);
    const connection = await instance.connect();
    const end = () => {
      connection.closeSync();
      instance.closeSync();
    };
    return { query: async (sql) => (await connection.runAndReadAll(sql)).getRows(), end };
  },
  postgres: connectPostgres,
  mysql: (url) => ({ query: (sql) => queryMysql(url, sql), end() {} }),
};

export async function withDatabase(engine, place, use) {
  const { query, end } = await clients[engine](place);
  try {
    return await use(query);
  } finally {
    await end();
  }
}

/** The queries for an engine's tables, for one table's definition, and for its rows. */
const catalogs = {
  sqlite: {
    tables: "select name from sqlite_schema where type = 'table'",
    definition: (table) => `select sql from sqlite_schema where tbl_name = '${table}' order by name`,
    rows: (table) => `select * from ${table}`,
  },
  duckdb: {
    tables: "select table_name from duckdb_tables()",
    definition: (table) => `select sql from duckdb_tables() where table_name = '${table}'
      union all select sql from duckdb_indexes() where table_name = '${table}' order by 1`,
    rows: (table) => `select columns(*)::varchar from ${table}`,
  },
  postgres: {
    tables: "select tablename from pg_tables where schemaname = 'public'",
    definition: (table) => `select concat_ws(' ', lpad(attnum::text, 2), attname, format_type(atttypid, atttypmod),
        case when attnotnull then 'not null' end, attidentity, pg_get_expr(adbin, adrelid))
      from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
      where attrelid = '${table}'::regclass and attnum > 0
      union all select conname || ' ' || pg_get_constraintdef(oid) from pg_constraint where conrelid = '${table}'::regclass
      union all select indexdef from pg_indexes where tablename = '${table}' order by 1`,
    rows: (table) => `select * from ${table} order by ${table}::text`,
  },
  mysql: {
    tables: "show tables",
    definition: (table) => `show create table ${table}`,
    rows: (table) => `select * from ${table} order by id`,
  },
};

const spell = (value) =>
  typeof value === "bigint" ? `${value}n` : Object.is(value, -0) ? "-0" : JSON.stringify(value);
const linesOf = (rows) => rows.map((row) => row.map(spell).join(" | "));

/** The lines of each table's definition and rows, by `engine/table`. */
export function databaseSnapshot(engine, place) {
  const { tables, definition, rows } = catalogs[engine];
  return withDatabase(engine, place, async (query) => {
    const snapshot = {};
    for (const [table] of await query(tables))
      snapshot[`${engine}/${table}`] = linesOf([...(await query(definition(table))), ...(await query(rows(table)))]);
    return snapshot;
  });
}

const parquetLines = (path) =>
  withDatabase("duckdb", ":memory:", async (query) =>
    linesOf([
      ...(await query(`select name, type, repetition_type, logical_type from parquet_schema('${path}')`)),
      ...(await query(`select columns(*)::varchar from '${path}'`)),
    ]),
  );

/** The same for the files in a folder. A database file gives its tables. */
export async function folderSnapshot(folder) {
  const snapshot = {};
  for (const name of existsSync(folder) ? readdirSync(folder) : []) {
    const [path, kind] = [join(folder, name), extname(name).slice(1)];
    if (kind in clients) Object.assign(snapshot, await databaseSnapshot(kind, path));
    else if (kind === "parquet") snapshot[name] = await parquetLines(path);
    else if (kind === "xlsx") snapshot[name] = execFileSync("unzip", ["-p", path, "xl/*"]).toString().split("<row");
    else snapshot[name] = readFileSync(path, "utf8").split("\n");
  }
  return snapshot;
}

/** For each part of two snapshots that differs: its name, its first such line in both, and what `explain` says of it. */
export function differences(plain, other, explain = () => "") {
  const parts = [...new Set([...Object.keys(plain), ...Object.keys(other)])];
  const found = parts.flatMap((part) => {
    const [a = ["(missing)"], b = ["(missing)"]] = [plain[part], other[part]];
    const at = (a.length > b.length ? a : b).findIndex((_, line) => a[line] !== b[line]);
    return at < 0 ? [] : `${part}, line ${at + 1}\nplain: ${a[at]}\nhere:  ${b[at]}\n${explain(part)}`;
  });
  return found.join("\n\n");
}
