import { isUtf8 } from "node:buffer";
import { KirkeError } from "../../../../../common/error.ts";
import { quoteName } from "../../../../../common/quote.ts";
import { readColumns } from "../../../../../staging/read-rows.ts";
import type { Table } from "../../../../../staging/table.ts";
import { isNumeric, typeInfo } from "../../../../../types/logical.ts";
import { splitRows } from "../../../read/unreadable.ts";
import type { Blocks, ColumnDef } from "../../../schema/model.ts";
import { namesOf } from "../../../schema/names.ts";
import type { Load } from "../../contract/bulk.ts";
import { rowError } from "../connect/errors.ts";
import type { MysqlDriver } from "../driver.ts";
import { hasBlank } from "../native-types.ts";
import { printMysql } from "../types.ts";
import { refuseWarnings, renumbered } from "./warnings.ts";

// Batched inserts, for a server that forbids LOAD DATA LOCAL, as MySQL 8 does by default. A row travels as its values
// with commas between: NULL, a number, x'…', or text in double quotes in which quotes and backslashes are doubled.

const BATCH_CHARACTERS = 2 ** 19;

/** DuckDB spells each row's values. */
export async function* stagedRows(driver: MysqlDriver, table: Table): AsyncGenerator<string[]> {
  const values = table.columns.map(({ name, type }) => {
    const reference = quoteName(name);
    const text = `cast(${printMysql(reference, type)} as VARCHAR)`;
    const quoted = `'"' || replace(replace(${text}, '\\', '\\\\'), '"', '""') || '"'`;
    // A numeral with no exponent is a decimal, which has no negative zero.
    const number = typeInfo(type).kind === "float" ? `if(${text} = '-0.0', '-0e0', ${text})` : text;
    const bytes = `'x''' || hex(${reference}) || ''''`;
    return `coalesce(${type === "BLOB" ? bytes : isNumeric(type) || type === "BOOLEAN" ? number : quoted}, 'NULL')`;
  });
  const rows = {
    columns: [{ name: "row", type: "VARCHAR" }],
    sql: `select concat_ws(',', ${values}) as "row" from (${table.sql})`,
  };
  for await (const { columns } of readColumns(driver.context.io.staging, rows)) yield columns[0] as string[];
}

/** Another MySQL's rows as it printed them, so that zero dates and the like arrive as they are. */
export async function* streamedRows(blocks: Blocks, columns: readonly ColumnDef[]): AsyncGenerator<string[]> {
  const literalOf = (field: string, at: number): string => {
    if (field === "NULL" || columns[at]!.type.type.startsWith("bit")) return field;
    if (field.startsWith("\\x")) return `x'${field.slice(2)}'`;
    return field.startsWith('"') ? field.replaceAll("\\", "\\\\") : `"${field}"`;
  };
  for await (const { bytes } of blocks) {
    if (!isUtf8(bytes)) throw new KirkeError("data", "some text is not UTF-8");
    yield splitRows(bytes.toString()).map((fields) => fields.map(literalOf).join(","));
  }
}

/** Sends the long values of a row ahead, each in a packet of its own, and gives the row with variables in their place. */
async function sendAhead(driver: MysqlDriver, { columns }: Load, row: string, number: number): Promise<string> {
  const values = splitRows(`${row}\n`)[0]!;
  for (const [at, literal] of values.entries()) {
    if (literal.length < 100) continue;
    const binary = literal.startsWith("x");
    const value = binary ? Buffer.from(literal.slice(2, -1), "hex") : literal.slice(1, -1).replace(/(["\\])\1/g, "$1");
    const [size, column] = [Buffer.byteLength(value), columns[at]!.name];
    if (size > driver.server.maxPacket - 64) {
      const message = `row ${number}, column "${column}": ${size} bytes do not fit the server's max_allowed_packet`;
      throw new KirkeError("data", message, {
        row: number,
        column,
        hint: `Raise that setting from ${driver.server.maxPacket}.`,
      });
    }
    values[at] = `@kirke_${at}`;
    await driver.send(`set ${values[at]} = ?`, { values: [value] });
  }
  return values.join(",");
}

export async function insertRows(driver: MysqlDriver, load: Load, rows: AsyncIterable<string[]>): Promise<number> {
  const { into, columns, onRows } = load;
  // A character takes up to three bytes for each of its UTF-16 units.
  const most = Math.min(BATCH_CHARACTERS, driver.server.maxPacket >> 2);
  // Only INSERT IGNORE stores an enum's '', and what else it lets pass is still a warning.
  const verb = columns.some(({ type }) => hasBlank(type)) ? "insert ignore" : "insert";
  let [batch, size, done] = [[] as string[], 0, 0];
  const flush = async (): Promise<void> => {
    const sql = `${verb} into ${into} (${driver.dialect.list(namesOf(columns))}) values (${batch.join("),(")})`;
    [batch, size] = [[], 0];
    const result = await driver.send(sql).catch((error) => {
      throw error.row ? rowError(error.code, renumbered(error.message, done), error.cause) : error;
    });
    done += await refuseWarnings(driver, load, result, done);
    onRows(done);
  };
  for await (const part of rows) {
    for (const row of part) {
      if (size > 0 && size + row.length > most) await flush();
      batch.push(row.length > most ? await sendAhead(driver, load, row, done + 1) : row);
      size += row.length + 3;
    }
  }
  if (size > 0) await flush();
  return done;
}
