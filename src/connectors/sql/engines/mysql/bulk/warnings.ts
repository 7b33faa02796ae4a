import type { ResultSetHeader } from "mysql2";
import type { Load } from "../../contract/bulk.ts";
import { rowError } from "../connect/errors.ts";
import { quote } from "../dialect.ts";
import type { MysqlDriver } from "../driver.ts";
import { hasBlank } from "../native-types.ts";

/** These are about the statement and not the data: unsafe for the binary log, deprecated, and mixing engines. */
const HARMLESS = ["1592", "1287", "6414"];

/**
 * LOAD DATA LOCAL turns every error into a warning and goes on, and some losses are only ever a note. This throws for
 * the first, and otherwise gives the count of rows. `before` rows were sent by earlier statements.
 */
export async function refuseWarnings(
  driver: MysqlDriver,
  { into, columns }: Load,
  { warningStatus, affectedRows }: ResultSetHeader,
  before = 0,
): Promise<number> {
  if (warningStatus === 0) return affectedRows;
  const listed = await driver.texts("show warnings");
  const total = Number(await driver.values("show count(*) warnings"));
  const messages = listed.flatMap(([, code, message]) => (HARMLESS.includes(code!) ? [] : message!));
  // An enum's values are known to be its labels or '', and the server warns of each '' that it stores.
  const enums = columns.filter(({ type }) => hasBlank(type)).map(({ name }) => name);
  const message = messages.find(
    (text) => !enums.some((name) => text.startsWith(`Data truncated for column '${name}' `)),
  );
  if (message) throw rowError("data", renumbered(message, before));
  if (total <= listed.length) return affectedRows;
  const blanks = enums.map((name) => `count(nullif(${quote(name)} = 0, 0))`).join(" + ");
  const expected = blanks ? Number(await driver.values(`select ${blanks} from ${into}`)) : 0;
  if (total - listed.length + messages.length === expected) return affectedRows;
  throw rowError("data", `the server gave ${total} warnings, and its max_error_count hides what they are`);
}

export const renumbered = (message: string, before: number): string =>
  message.replace(/ at row (\d+)/, (_, row) => ` at row ${before + Number(row)}`);
