import { KirkeError } from "../../../../common/error.ts";
import { followsRfc4180 } from "../../../../formats/csv/verbatim.ts";
import { quoteName } from "../../../../staging/quote.ts";
import type { ColumnDef, ServerStream } from "../../schema/model.ts";
import { namesOf } from "../../schema/names.ts";
import { alongside, dump, fileBlocks } from "../../write/dump.ts";
import type { Load } from "../contract/bulk.ts";
import { CSV, copyIn } from "./copy.ts";
import { print } from "./printed.ts";
import type { PostgresSession } from "./session.ts";

interface Loaded {
  sent: number;
  stored: number;
}

export async function loadPostgres(session: PostgresSession, load: Load): Promise<number> {
  const { into } = load;
  const { guarded } = session.system.relation({ name: into, sql: into, kind: "table" });
  const { sent, stored } = await (guarded ? insertRows : copyRows)(session, load);
  session.skippedRows = sent - stored;
  return stored;
}

/** COPY does not apply policies, so a table with row-level security gets its rows by INSERT from a temporary one. */
async function insertRows(session: PostgresSession, load: Load): Promise<Loaded> {
  const { into, columns } = load;
  const list = columns.map(({ name, type }) => `${session.quote(name)} ${type.type}`);
  await session.run(`create temporary table kirke_rows (${list}) on commit drop`);
  const { sent } = await copyRows(session, { ...load, into: "kirke_rows" });
  const stored = await session.run(session.insertSql(into, namesOf(columns), "select * from kirke_rows"));
  await session.run("drop table kirke_rows");
  return { sent, stored };
}

/** COPY from another server, from a CSV file's own bytes while DuckDB proves its types, or from DuckDB. */
async function copyRows(session: PostgresSession, { into, columns, feed, fresh, onRows }: Load): Promise<Loaded> {
  const copy = (format: string): string =>
    `copy ${into} (${session.list(namesOf(columns))}) from stdin (${format}${fresh ? ", freeze" : ""})`;
  if ("stream" in feed) {
    const { stream, names } = feed as { stream: ServerStream; names: string[] };
    // Other types have oids, or a binary form, that is not the same in two databases.
    const same = ({ type }: ColumnDef, at: number): boolean =>
      !type.needs &&
      !/^(reg|aclitem)/.test(type.type) &&
      stream.columns.find(({ name }) => name === names[at])!.origin!.type === type.type;
    const binary = stream.engine === "postgres" && columns.every(same);
    let sent = 0;
    const stored = await copyIn(
      session.client,
      copy(binary ? "format binary" : CSV),
      stream.open(names, binary ? "binary" : "csv", "postgres"),
      (rows) => {
        // The binary format's trailer comes in a message of its own, as each row does.
        sent = binary ? rows - 1 : rows;
        onRows(sent);
      },
    );
    return { sent, stored };
  }
  const { table } = feed;
  const file = columns.length > 1 ? table.csvFile : undefined;
  if (!file || !/^[,;|\t]$/.test(file.delimiter) || !followsRfc4180(file.path, file.delimiter)) {
    return dump(session.io, table, print, async (blocks, rows) => ({
      stored: await copyIn(session.client, copy(CSV), blocks, onRows),
      sent: await rows,
    }));
  }
  const { path, delimiter, header } = file;
  const scan = `select count(*), ${table.columns.map(({ name }) => `count(${quoteName(name)})`)} from (${table.sql})`;
  return alongside(session.io, scan, async (proof) => {
    let disproof: unknown;
    proof.catch((error) => (disproof = error));
    async function* blocks(): ReturnType<typeof fileBlocks> {
      for await (const block of fileBlocks(path)) yield disproof ? Promise.reject(disproof) : block;
    }
    const rows = await copyIn(
      session.client,
      copy(`format csv, delimiter '${delimiter}', header ${header}`),
      blocks(),
      onRows,
    );
    if (rows !== (await proof)) throw new KirkeError("data", "the server and Kirke count the file's rows differently");
    return { sent: rows, stored: rows };
  });
}
