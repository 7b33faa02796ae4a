import { Readable } from "node:stream";
import type { ResultSetHeader } from "mysql2";
import type { Block, ServerStream } from "../../schema/model.ts";
import { dump } from "../../write/dump.ts";
import type { Load } from "../contract/bulk.ts";
import { insertRows, stagedRows, wireRows } from "./insert.ts";
import { printMysql } from "./printed.ts";
import type { MysqlSession } from "./session.ts";
import { refuseWarnings } from "./warnings.ts";
import { checkedWire } from "./wire-checks.ts";

const PACKET_BYTES = 2 ** 19;

async function loadData(session: MysqlSession, load: Load, blocks: AsyncIterable<Block>): Promise<number> {
  const { into, columns, onRows } = load;
  const size = Math.min(PACKET_BYTES, session.maxPacket >> 1);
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
        for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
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
    return await refuseWarnings(session, load, result);
  } finally {
    stream.destroy();
  }
}

export async function loadMysql(session: MysqlSession, load: Load): Promise<number> {
  const { feed, columns } = load;
  // Other loads leave the session in the server's own zone, which is the one that its defaults and triggers expect.
  if (columns.some(({ type }) => type.type.startsWith("timestamp"))) await session.useUtc();
  if ("stream" in feed) {
    const blocks = checkedWire(session, load, (feed.stream as ServerStream).open(feed.names, "csv", "mysql"));
    return session.localInfile ? loadData(session, load, blocks) : insertRows(session, load, wireRows(blocks, columns));
  }
  if (!session.localInfile) return insertRows(session, load, stagedRows(session, feed.table));
  return dump(session.io, feed.table, printMysql, (blocks) => loadData(session, load, blocks));
}
