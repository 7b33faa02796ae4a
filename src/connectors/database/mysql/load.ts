import { Readable } from "node:stream";
import type { ResultSetHeader } from "mysql2";
import { quoteName } from "../../../staging/quote.ts";
import { readColumns } from "../../../staging/read-rows.ts";
import type { Table } from "../../../staging/table.ts";
import { isNumeric } from "../../../staging/types.ts";
import { dump } from "../dump.ts";
import type { Block, StreamWire } from "../model.ts";
import { namesOf } from "../names.ts";
import { toPrinted } from "../printed.ts";
import type { Load } from "../session.ts";
import { rowError } from "./connect.ts";
import type { MysqlSession } from "./session.ts";

const PACKET_BYTES = 2 ** 19;

/** LOAD DATA LOCAL turns every error into a warning and goes on, and some losses are only ever a note. */
async function refuseWarnings(
  session: MysqlSession,
  { warningStatus, affectedRows }: ResultSetHeader,
  before = 0,
): Promise<number> {
  if (warningStatus === 0) return affectedRows;
  // 1592 and 1287 are about the statement and not the data: unsafe for the binary log, and deprecated.
  const [, , message] =
    (await session.texts("show warnings")).find(([, code]) => code !== "1592" && code !== "1287") ?? [];
  if (!message) return affectedRows;
  throw rowError(
    "data",
    message.replace(/ at row (\d+)/, (_, row) => ` at row ${before + Number(row)}`),
  );
}

async function loadData(
  session: MysqlSession,
  { into, columns, onRows }: Load,
  blocks: AsyncIterable<Block>,
): Promise<number> {
  const decoded = columns.map(({ type }, at) =>
    type.holds === "BLOB"
      ? `unhex(substr(@v${at}, 3))`
      : type.type.startsWith("bit")
        ? `cast(@v${at} as unsigned)`
        : undefined,
  );
  const list = columns.map(({ name }, at) => (decoded[at] ? `@v${at}` : session.quote(name)));
  const set = columns.flatMap(({ name }, at) => (decoded[at] ? `${session.quote(name)} = ${decoded[at]}` : []));
  const sql = `load data local infile 'rows' into table ${into} character set utf8mb4
    fields terminated by ',' enclosed by '"' escaped by '' lines terminated by '\\n' (${list}) ${set.length > 0 ? `set ${set}` : ""}`;
  let failure: { error: unknown } | undefined;
  let sent = 0;
  async function* packets(): AsyncGenerator<Buffer> {
    try {
      for await (const { bytes, rows } of blocks) {
        for (let at = 0; at < bytes.length; at += PACKET_BYTES) yield bytes.subarray(at, at + PACKET_BYTES);
        sent += rows;
        onRows(sent);
      }
    } catch (error) {
      failure = { error };
    }
  }
  const stream = Readable.from(packets(), { highWaterMark: 4 });
  try {
    const result = await session.call<ResultSetHeader>((done) =>
      session.connection.query({ sql, infileStreamFactory: () => stream }, done),
    );
    if (failure) throw failure.error;
    return await refuseWarnings(session, result);
  } finally {
    stream.destroy();
  }
}

/** For a server that forbids LOAD DATA LOCAL, as MySQL 8 does by default. DuckDB spells each row's values. */
async function insertBatches(session: MysqlSession, { into, columns, onRows }: Load, table: Table): Promise<number> {
  const values = table.columns.map(({ name, type }) => {
    const reference = quoteName(name);
    const text = `cast(${toPrinted(reference, type, "mysql")} as VARCHAR)`;
    const quoted = `'''' || replace(replace(${text}, '\\', '\\\\'), '''', '''''') || ''''`;
    return `coalesce(${type === "BLOB" ? `'x''' || hex(${reference}) || ''''` : isNumeric(type) || type === "BOOLEAN" ? text : quoted}, 'NULL')`;
  });
  const tuples = {
    columns: [{ name: "tuple", type: "VARCHAR" }],
    sql: `select '(' || concat_ws(',', ${values}) || ')' as tuple from (${table.sql})`,
  };
  let [batch, size, done] = [[] as string[], 0, 0];
  const flush = async (): Promise<void> => {
    const sql = session.insertSql(into, namesOf(columns), `values ${batch}`);
    [batch, size] = [[], 0];
    const result = await session
      .call<ResultSetHeader>((callback) => session.connection.query(sql, callback))
      .catch((error) => {
        throw error.row
          ? rowError(error.code, error.message.replace(/ at row \d+/, ` at row ${done + error.row}`), error.cause)
          : error;
      });
    done += await refuseWarnings(session, result, done);
    onRows(done);
  };
  for await (const { columns } of readColumns(session.io.staging, tuples)) {
    for (const tuple of columns[0] as string[]) {
      if (size > 0 && size + tuple.length > PACKET_BYTES) await flush();
      batch.push(tuple);
      size += tuple.length;
    }
  }
  if (size > 0) await flush();
  return done;
}

export async function loadMysql(session: MysqlSession, load: Load): Promise<number> {
  const { feed, columns } = load;
  // Other loads leave the session in the server's own zone, which is the one that its defaults and triggers expect.
  if (columns.some(({ type }) => type.type.startsWith("timestamp"))) await session.useUtc();
  if ("wire" in feed) return loadData(session, load, (feed.wire as StreamWire).open(feed.names, "csv", "mysql"));
  if (!session.localInfile) return insertBatches(session, load, feed.table);
  return dump(session.io, feed.table, "mysql", (blocks) => loadData(session, load, blocks));
}
