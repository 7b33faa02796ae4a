import { Readable } from "node:stream";
import { KirkeError } from "../../../../../common/error.ts";
import { splitRows } from "../../../read/unreadable.ts";
import type { Blocks, ServerStream } from "../../../schema/model.ts";
import type { Load } from "../../contract/bulk.ts";
import { dump } from "../../dump.ts";
import { quote } from "../dialect.ts";
import type { MysqlDriver } from "../driver.ts";
import { printMysql, ROUNDED } from "../types.ts";
import { insertRows, stagedRows, streamedRows } from "./insert.ts";
import { refuseWarnings } from "./warnings.ts";

const PACKET_BYTES = 2 ** 19;

const rounded = new RegExp(ROUNDED);

/** The field is JSON inside CSV, so its strings are between doubled quotes. */
const mayBeRounded = (field: string): boolean =>
  /[\d.]{16}|\d[eE]/.test(field) &&
  rounded.test(
    field
      .slice(1)
      .replace(/\\\\|\\""/g, "")
      .replace(/""[^"]*""/g, ""),
  );

/**
 * Another MySQL's rows, up to a value that the server would change with no warning: a number in JSON, even as MySQL
 * printed it, or a NULL that becomes the current time. The failure sends the table by way of DuckDB, which checks all.
 */
async function* checkedStream({ server }: MysqlDriver, { columns, fresh }: Load, blocks: Blocks): Blocks {
  const checks = columns.flatMap(({ type: { type }, required }, at): ((fields: string[]) => boolean)[] => {
    if (type === "json" && !server.mariadb) return [(fields) => mayBeRounded(fields[at]!)];
    return required && !fresh && type.startsWith("timestamp") ? [(fields) => fields[at] === "NULL"] : [];
  });
  for await (const block of blocks) {
    const rows = checks.length > 0 ? splitRows(block.bytes.toString("latin1")) : [];
    if (checks.some((changes) => rows.some(changes))) throw new KirkeError("data", "the server would change a value");
    yield block;
  }
}

async function loadData(driver: MysqlDriver, load: Load, blocks: Blocks): Promise<number> {
  const { into, columns, onRows } = load;
  const size = Math.min(PACKET_BYTES, driver.server.maxPacket >> 1);
  const decoded = columns.map(({ type }, at) =>
    type.holds === "BLOB"
      ? `unhex(substr(@v${at}, 3))`
      : type.type.startsWith("bit")
        ? `cast(@v${at} as unsigned)`
        : undefined,
  );
  // With a SET clause, the server takes an id of 0 for a missing one unless that clause gives it.
  const id = columns.findIndex(({ identity }) => identity);
  if (id >= 0 && decoded.some(Boolean)) decoded[id] = `@v${id}`;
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
    const result = await driver.send(sql, { infileStreamFactory: () => stream });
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
    const blocks = checkedStream(driver, load, (feed.stream as ServerStream).open(feed.names, "csv"));
    return driver.server.localInfile
      ? loadData(driver, load, blocks)
      : insertRows(driver, load, streamedRows(blocks, columns));
  }
  if (!driver.server.localInfile) return insertRows(driver, load, stagedRows(driver, feed.table));
  return dump(driver.context.io, feed.table, printMysql, (blocks) => loadData(driver, load, blocks));
}
