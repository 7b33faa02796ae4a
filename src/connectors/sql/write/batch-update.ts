import { KirkeError } from "../../../common/error.ts";
import type { ColumnDef, TableDef } from "../schema/model.ts";
import { quoted } from "../schema/names.ts";
import type { Job } from "./table-write.ts";

// A merge matches keys as its table compares them, and a table may ignore case, accents or trailing spaces.

/** The columns of a key in which the table may take different texts for equal. */
export function inexactColumns({ session, def }: Job, key: readonly string[]): ColumnDef[] {
  if (!def) return [];
  return def.columns.filter((column) => key.includes(column.name) && !session.types.comparesExactly(def, column));
}

/** A batch's keys, as what follows FROM. A batch table may lack the table's collations, which the union gives them. */
export function keysOf(job: Job, batch: string, key: readonly string[]): string {
  const { session, def } = job;
  if (job.isNew || session.capabilities.describesCollations || inexactColumns(job, key).length === 0) return batch;
  const columns = key.map((name) =>
    def!.columns.some((column) => column.name === name) ? session.dialect.quote(name) : "null",
  );
  const list = key.map((name, at) => `${columns[at]} as ${session.dialect.quote(name)}`);
  return `(select ${list.join(", ")} from ${def!.sql} where 1 = 0 union all select ${session.dialect.list(key)} from ${batch}) as u`;
}

/** Refuses a batch with keys that differ, and that the table takes for one. */
export async function refuseEqualKeys(job: Job, batch: string, key: readonly string[]): Promise<void> {
  const { session } = job;
  for (const { name } of inexactColumns(job, key)) {
    const text = session.dialect.exactText(session.dialect.quote(name));
    const pairs = await session.driver.texts(`select min(${text}), max(${text}) from ${keysOf(job, batch, key)}
      group by ${session.dialect.list(key)} having min(${text}) <> max(${text}) order by 1 limit 5`);
    if (pairs.length === 0) continue;
    const listed = pairs.map((pair) => pair.map((value) => JSON.stringify(value)).join(" and ")).join("; ");
    throw new KirkeError("data", `the rows have different keys that its column "${name}" takes for one: ${listed}`, {
      column: name,
      hint: "Give the column a type or collation that compares text exactly, or spell each key one way in the rows.",
    });
  }
}

/**
 * Finds the matched rows whose key the table spells differently, and gives the key's columns that the merge should
 * update. It leaves one that a foreign key refers to, since the database would refuse that or change another table.
 * `matched` joins the batch `as s` to the table `as t`.
 */
export async function respelledColumns(
  job: Job,
  table: TableDef,
  key: readonly string[],
  matched: string,
): Promise<string[]> {
  const { session } = job;
  const respelled: string[] = [];
  for (const { name } of inexactColumns(job, key)) {
    const [stored, given] = ["t", "s"].map((side) =>
      session.dialect.exactText(`${side}.${session.dialect.quote(name)}`),
    );
    const [example] = await session.driver.texts(
      `select ${stored}, ${given} from ${matched} where ${stored} <> ${given} limit 1`,
    );
    if (!example) continue;
    const referring = (await session.catalog.foreignKeys([table], true)).filter(
      ({ parent, parentColumns }) => parent.name === table.name && parentColumns.includes(name),
    );
    const [before, after] = example.map((value) => JSON.stringify(value));
    const outcome =
      referring.length > 0
        ? `They keep their spelling, because of the foreign keys of ${quoted(referring.map((other) => other.table.name))}`
        : "They take the rows' spelling";
    session.io.notice(
      `"${table.name}" has keys in "${name}" that match the rows' in another spelling, such as ${before} for ${after}. ${outcome}`,
    );
    if (referring.length === 0) respelled.push(name);
  }
  return respelled;
}
