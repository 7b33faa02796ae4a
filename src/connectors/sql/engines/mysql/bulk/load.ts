import { Readable } from "node:stream";
import type { ResultSetHeader } from "mysql2";
import type { Block, ServerStream } from "../../../schema/model.ts";
import type { Load } from "../../contract/bulk.ts";
import { dump } from "../../dump.ts";
import { quote } from "../dialect.ts";
import type { MysqlDriver } from "../driver.ts";
import { printMysql } from "../printed.ts";
import { insertRows, stagedRows, streamedRows } from "./insert.ts";
import { checkedStream } from "./stream-checks.ts";
import { refuseWarnings } from "./warnings.ts";

const PACKET_BYTES = 2 ** 19;

async function loadData(driver: MysqlDriver, load: Load, blocks: AsyncIterable<Block>): Promise<number> {
  const { into, columns, onRows } = load;
  const size = Math.min(PACKET_BYTES, driver.server.maxPacket >> 1);
  const decoded = columns.map(({ type }, at) =>
    type.holds === "BLOB"
      ? `unhex(substr(@v${at}, 3))`
      : type.type.startsWith("bit")
        ? `cast(@v${at} as unsigned)`
        : undefined,
  );
  const list = columns.map(({ name }, at) => (decoded[at] ? `@v${at}` : quote(name)));
  const set = columns.flatMap(({ name }, at) => (decoded[at] ? `${quote(name)} = ${decoded[at]}` : []));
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
    const result = await driver.call<ResultSetHeader>((done) =>
      driver.client.query({ sql, infileStreamFactory: () => stream }, done),
    );
    if (failure) throw failure.error;
    return await refuseWarnings(driver, load, result);
  } finally {
    stream.destroy();
  }
}

export async function loadMysql(driver: MysqlDriver, load: Load): Promise<number> {
  const { feed, columns } = load;
  // Other loads leave the session in the server's own zone, which is the one that its defaults and triggers expect.
  if (columns.some(({ type }) => type.type.startsWith("timestamp"))) await driver.useUtc();
  if ("stream" in feed) {
    const blocks = checkedStream(driver.server, load, (feed.stream as ServerStream).open(feed.names, "csv", "mysql"));
    return driver.server.localInfile
      ? loadData(driver, load, blocks)
      : insertRows(driver, load, streamedRows(blocks, columns));
  }
  if (!driver.server.localInfile) return insertRows(driver, load, stagedRows(driver, feed.table));
  return dump(driver.context.io, feed.table, printMysql, (blocks) => loadData(driver, load, blocks));
}
