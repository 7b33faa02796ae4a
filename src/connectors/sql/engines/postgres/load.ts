import { KirkeError } from "../../../../common/error.ts";
import { quoteName } from "../../../../common/quote.ts";
import { followsRfc4180 } from "../../../../formats/csv/verbatim.ts";
import type { ColumnDef, ServerStream } from "../../schema/model.ts";
import { namesOf } from "../../schema/names.ts";
import type { Load, LoadCounts } from "../contract/bulk.ts";
import { alongside, dump, fileBlocks } from "../dump.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { type Copied, CSV, copyIn } from "./copy.ts";
import { quote, quoteAll } from "./dialect.ts";
import { print } from "./printed.ts";

/**
 * Runs an insert, and also gives the count of rows that a trigger routed to tables that inherit from this one, as in
 * partitioning before version 10. They are the table's rows, but the server's count leaves them out.
 */
export async function withRouted<T>(
  catalog: PostgresCatalog,
  table: string,
  insert: () => Promise<T>,
): Promise<[T, number]> {
  const { oid, intercepted } = catalog.relation(table);
  if (!intercepted) return [await insert(), 0];
  const sql = `with recursive t(oid) as (select ${oid}::oid union select inhrelid from t join pg_inherits on inhparent = oid)
    select coalesce(sum(pg_stat_get_xact_tuples_inserted(oid)), 0) from t where oid <> ${oid}`;
  const count = async (): Promise<number> => Number((await catalog.driver.values(sql))[0]);
  const before = await count();
  return [await insert(), (await count()) - before];
}

export async function loadPostgres(catalog: PostgresCatalog, load: Load): Promise<LoadCounts> {
  const send = catalog.relation(load.into).guarded ? insertRows : copyRows;
  const [{ sent, stored }, routed] = await withRouted(catalog, load.into, () => send(catalog, load));
  const skipped = Math.max(0, sent - stored - routed);
  return { stored: sent - skipped, skipped };
}

/** COPY does not apply policies, so a table with row-level security gets its rows by INSERT from a temporary one. */
async function insertRows(catalog: PostgresCatalog, load: Load): Promise<Copied> {
  const { driver } = catalog;
  const { into, columns } = load;
  const list = columns.map(({ name, type }) => `${quote(name)} ${type.type}`);
  await driver.run(`create temporary table kirke_rows (${list}) on commit drop`);
  const { sent } = await copyRows(catalog, { ...load, into: "kirke_rows" });
  const stored = await driver.run(catalog.dialect.insertSql(into, namesOf(columns), "select * from kirke_rows"));
  await driver.run("drop table kirke_rows");
  return { sent, stored };
}

/** COPY from another server, from a CSV file's own bytes while DuckDB proves its types, or from DuckDB. */
async function copyRows(catalog: PostgresCatalog, { into, columns, feed, fresh, onRows }: Load): Promise<Copied> {
  const { driver } = catalog;
  const copy = (format: string): string =>
    `copy ${into} (${quoteAll(namesOf(columns))}) from stdin (${format}${fresh ? ", freeze" : ""})`;
  if ("stream" in feed) {
    const { stream, names } = feed as { stream: ServerStream; names: string[] };
    // Other types have oids, or a binary form, that is not the same in two databases.
    const same = ({ type }: ColumnDef, at: number): boolean =>
      !type.needs &&
      !/^(reg|aclitem)/.test(type.type) &&
      stream.columns.find(({ name }) => name === names[at])!.origin!.type === type.type;
    const binary = stream.engine === "postgres" && columns.every(same);
    const blocks = stream.open(names, binary ? "binary" : "csv", true);
    return copyIn(driver.client, copy(binary ? "format binary" : CSV), blocks, onRows);
  }
  const { table } = feed;
  // A trigger that skips rows would spoil the count that proves a file, and then run again for each row.
  const file = columns.length > 1 && !catalog.relation(into).intercepted ? table.csvFile : undefined;
  if (!file || !/^[,;|\t]$/.test(file.delimiter) || !followsRfc4180(file.path, file.delimiter)) {
    return dump(driver.io, table, print, async (blocks, rows) => ({
      stored: (await copyIn(driver.client, copy(CSV), blocks, onRows)).stored,
      sent: await rows,
    }));
  }
  const { path, delimiter, header } = file;
  const scan = `select count(*), ${table.columns.map(({ name }) => `count(${quoteName(name)})`)} from (${table.sql})`;
  return alongside(driver.io, scan, async (proof) => {
    let disproof: unknown;
    proof.catch((error) => (disproof = error));
    async function* blocks(): ReturnType<typeof fileBlocks> {
      for await (const block of fileBlocks(path)) yield disproof ? Promise.reject(disproof) : block;
    }
    const format = `format csv, delimiter '${delimiter}', header ${header}`;
    const { stored: rows } = await copyIn(driver.client, copy(format), blocks(), onRows);
    if (rows !== (await proof)) throw new KirkeError("data", "the server and Kirke count the file's rows differently");
    return { sent: rows, stored: rows };
  });
}
