import { KirkeError } from "../../../common/error.ts";
import { quoteName } from "../../../common/quote.ts";
import type { Column, Table } from "../../../staging/table.ts";
import { countRows } from "../engines/contract/driver.ts";
import type { Session } from "../engines/session.ts";
import { convertedColumns } from "./convert-option.ts";
import { mappedTable } from "./mapping.ts";
import { stageInput, type TableWrite } from "./table-write.ts";

// A column that a function or a query made has an `origin` only by its name. Some types rewrite values, as char(n) and
// tsvector do, or refuse them, as a domain or a narrow character set does, in ways that only the server knows.

let serial = 0;

/** Whether the origin's type takes these values of a column, and gives them back as they are. It leaves nothing behind. */
async function holdsValues(session: Session, column: Column, values: Table): Promise<boolean> {
  const { bulk, dialect, driver, editor, types } = session;
  const own = { name: "own", type: types.typeFor(column, {}) };
  const plain = { name: "plain", type: types.typeFor({ ...column, origin: undefined }, {}) };
  const isText = column.type.startsWith("VARCHAR");
  const [into, columns] = [`kirke_trial_${++serial}`, isText ? [own, plain] : [own]];
  const mappings = columns.map((target) => {
    const fitted = types.fit(quoteName(column.name), column, target.type);
    return { column, target, fitted, accepts: fitted.exact, needsConversion: true };
  });
  // Unlike a cast, `concat` gives a value just as the server prints it.
  const differs = columns.map(({ name }) => dialect.exactText(`concat(${name})`)).join(" <> ");
  await driver.run("savepoint kirke_trial");
  try {
    for (const sql of await editor.prerequisites(dialect.newTable(into), [own.type])) await driver.run(sql);
    await bulk.createBatch(into, columns);
    await bulk.load({ into, columns, feed: { table: mappedTable(values, mappings) }, onRows() {} });
    return !isText || (await countRows(driver, `${into} where ${differs}`)) === 0;
  } catch (error) {
    if (error instanceof KirkeError && error.code !== "io" && error.code !== "interrupted") return false;
    throw error;
  } finally {
    // A connection that is lost has said so already.
    await driver.run("rollback to savepoint kirke_trial").catch(() => {});
  }
}

/** The names of the columns, of all or of `among`, that must not get their origin's type, since it would not hold them. */
export async function unsuitedOrigins(write: TableWrite, among?: readonly string[]): Promise<string[]> {
  const { session, input } = write;
  const { engine, types, io } = session;
  if (input.like && !input.reshaped) return [];
  /** Each column in doubt, with SQL that is true for those of its values that are. */
  const doubtsOf = ({ columns }: Table): { column: Column; where: string }[] =>
    convertedColumns(write, columns).flatMap((column, at) => {
      const { name, origin } = column;
      if (origin?.engine !== engine || column !== columns[at] || among?.includes(name) === false) return [];
      const where = origin.printed ? "true" : types.unchecked(quoteName(name), origin);
      return where ? { column, where } : [];
    });
  if (doubtsOf(await input.table()).length === 0) return [];
  const rows = await stageInput(input, io);
  for (const notice of await types.study(rows.columns)) io.notice(notice);
  const unsuited: string[] = [];
  for (const { column, where } of doubtsOf(rows)) {
    const sql = `select distinct ${quoteName(column.name)} from (${rows.sql}) where ${where}`;
    const values = await io.staging.stage({ columns: [column], sql });
    if (values.count > 0 && !(await holdsValues(session, column, values))) unsuited.push(column.name);
  }
  return unsuited;
}
