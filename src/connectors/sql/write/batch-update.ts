import { KirkeError } from "../../../common/error.ts";
import { countRows } from "../engines/contract/driver.ts";
import type { Session } from "../engines/session.ts";
import { joinSql } from "../schema/foreign-keys.ts";
import { namesOf, quoted } from "../schema/names.ts";
import { type Batch, countSkipped, IN_ORDER, matchSql } from "./batch.ts";
import { previewRows, type TableWrite } from "./table-write.ts";

/** Joins conditions as a balanced tree, since an engine may limit the depth of an expression to 1,000. */
function anyOf(conditions: readonly string[]): string {
  if (conditions.length <= 50) return conditions.join(" or ");
  const half = conditions.length >> 1;
  return `(${anyOf(conditions.slice(0, half))}) or (${anyOf(conditions.slice(half))})`;
}

/**
 * Finds the matched rows whose key the table spells differently, and gives the key's columns that should be updated.
 * It leaves one that a foreign key refers to, since the database would refuse that or change another table.
 */
async function respelledColumns(session: Session, { table, inexact }: Batch, matched: string): Promise<string[]> {
  const { catalog, dialect, driver, io } = session;
  const respelled: string[] = [];
  for (const { name } of inexact) {
    const [stored, given] = ["t", "s"].map((side) => dialect.exactText(`${side}.${dialect.quote(name)}`));
    const [example] = await driver.texts(
      `select ${stored}, ${given} from ${matched} where ${stored} <> ${given} limit 1`,
    );
    if (!example) continue;
    const referring = (await catalog.foreignKeys([table], true)).filter(
      ({ parent, parentColumns }) => parent.name === table.name && parentColumns.includes(name),
    );
    const [before, after] = example.map((value) => JSON.stringify(value));
    const outcome =
      referring.length > 0
        ? `They keep their spelling, because of the foreign keys of ${quoted(referring.map((other) => other.table.name))}`
        : "They take the rows' spelling";
    io.notice(
      `"${table.name}" has keys in "${name}" that match the rows' in another spelling, such as ${before} for ${after}. ${outcome}`,
    );
    if (referring.length === 0) respelled.push(name);
  }
  return respelled;
}

/** Updates the table's rows that have a batch's key and differ from its row. A dry run only counts them. */
export async function updateFromBatch(write: TableWrite, batch: Batch): Promise<void> {
  const { session, written } = write;
  const { dialect, driver, io } = session;
  const { table, from, key } = batch;
  const names = namesOf(batch.columns);
  const on = matchSql(session, key);
  const matched = `${from} as s join ${table.sql} as t on ${on}`;
  const differs = (name: string): string => {
    const [column, quoted] = [table.columns.find((other) => other.name === name), dialect.quote(name)];
    return column ? dialect.differs(`t.${quoted}`, `s.${quoted}`, column.type) : `s.${quoted} is not null`;
  };
  const respelled = await respelledColumns(session, batch, matched);
  // The database would pass an update on to the rows of a table that the write does not name.
  for (const inbound of write.inbound.filter(({ onUpdate }) => !["no action", "restrict"].includes(onUpdate))) {
    const changing = inbound.parentColumns.filter((name) => names.includes(name) && !key.includes(name));
    const children = `${matched} join ${inbound.table.sql} as c on ${joinSql(dialect, inbound, "t")}`;
    const reached = changing.length && (await countRows(driver, `${children} where ${anyOf(changing.map(differs))}`));
    if (reached === 0) continue;
    const [column] = changing;
    throw new KirkeError("data", `changing "${column}" would change ${reached} rows of "${inbound.table.name}" too`, {
      column,
      hint: "Leave that column out of the rows, or make the change with execute().",
    });
  }
  const updated = names.filter((name) => !key.includes(name) || respelled.includes(name));
  if (updated.length === 0) return;
  const where = anyOf(updated.map(differs));
  const rows = `${matched} where ${where}`;
  if (io.dryRun) return previewRows(write, "updated", dialect.list(names, "s."), rows, IN_ORDER);
  const due = write.triggers ? await countRows(driver, rows) : 0;
  written.updated = await session.bulk.update(table, from, updated, on, where);
  countSkipped(write, due - written.updated);
}
