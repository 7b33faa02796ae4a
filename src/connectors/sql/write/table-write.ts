import { KirkeError } from "../../../common/error.ts";
import type { Preview, WriteRequest } from "../../../formats/contract.ts";
import type { Conversion } from "../../../graph/database-options.ts";
import { allRows } from "../../../staging/read-rows.ts";
import type { Column, Table } from "../../../staging/table.ts";
import type { ConnectorContext, Written } from "../../connector.ts";
import { countRows } from "../engines/contract/driver.ts";
import type { Session } from "../engines/session.ts";
import type { WriteMode } from "../modes/mode.ts";
import {
  type ColumnDef,
  type ForeignKey,
  primaryKeyOf,
  type TableDef,
  type TableInput,
  type TableName,
} from "../schema/model.ts";
import { explaining, named, unknownName } from "../schema/names.ts";

/** The write of one table: what was asked for, and what has been done so far. */
export interface TableWrite {
  session: Session;
  options: WriteRequest;
  mode: WriteMode;
  input: TableInput;
  target: TableName;
  /** The table as it is now: missing until a new one is made. */
  def?: TableDef;
  isNew: boolean;
  /** It is part of a copy of a whole database, which brings the objects outside tables too. */
  wholeDatabase: boolean;
  /** Names the table in progress, when there are several. */
  part?: string;
  /** From the `convert` option, by the name of the column as the user gave it. */
  conversions?: ReadonlyMap<string, Conversion>;
  /** The columns that a dry run would have added to the table. */
  unadded: ColumnDef[];
  /** The source's foreign keys that a new table may get, in the target's names, each with the write of its parent. */
  carriedKeys: { key: ForeignKey; parent: TableWrite }[];
  /** What the source's table has and a new one has not. */
  lost: string[];
  /** The foreign keys by which tables outside this write refer to it, where they can matter. */
  inbound: ForeignKey[];
  /** The triggers that the write fires, where they could skip a row, and how many rows they skipped. */
  triggers?: string[];
  skipped: number;
  written: Written;
  preview: Preview;
  /** A query of the rows as they were stored, for `returning`: what follows its select list. */
  stored?: string;
}

const SAMPLES = 5;

/** Names the table in the message of a failure. */
export const onTable = <T>({ target, session }: TableWrite, work: () => Promise<T>): Promise<T> =>
  explaining(`cannot write "${target.name}" in ${session.location.label}`, work);

export const reportDone = ({ session, part, written }: TableWrite): void =>
  session.io.progress({ part, rows: written.rows, done: part !== undefined || undefined });

export async function stageInput(input: TableInput, { staging }: ConnectorContext): Promise<Table> {
  const table = await staging.stage(await input.table());
  Object.assign(input, { stream: undefined, table: async () => table });
  return table;
}

/** The rows' columns that `key` names. A mode that needs a key falls back on the target's primary key, or the source's. */
export function keyColumns({ session, options, mode, def, input }: TableWrite, columns: readonly Column[]): Column[] {
  const primary = (def && primaryKeyOf(def)) ?? (input.like && primaryKeyOf(input.like));
  const names = [options.key ?? (mode.keyed ? primary : undefined) ?? []].flat();
  if (mode.keyed && names.length === 0) {
    throw new KirkeError("usage", `a ${options.mode} needs a key, and the table has no primary key`, {
      hint: 'Name the columns that identify a row, as in key: "id".',
    });
  }
  return names.map((name) => {
    const column = named(columns, name) ?? columns.find((other) => session.dialect.fitName(other.name) === name);
    if (column) return column;
    throw unknownName(`the rows have no column "${name}" for the key`, name, columns);
  });
}

export const hasRows = async ({ driver }: Session, { sql }: TableName): Promise<boolean> =>
  (await driver.texts(`select 1 from ${sql} limit 1`)).length > 0;

/** Runs a statement that changes the schema, or in a dry run only notes it. */
export async function changeSchema({ session, preview }: TableWrite, sql: string): Promise<void> {
  if (session.io.dryRun) preview.statements.push(sql);
  else await session.driver.run(sql);
}

/** Makes the schema and the types that a table needs for these columns. A dry run's batch table needs the types too. */
export async function addPrerequisites(write: TableWrite, table: TableName, columns: ColumnDef[]): Promise<void> {
  const { capabilities, driver, editor, io } = write.session;
  const types = columns.map(({ type }) => type);
  for (const sql of await editor.prerequisites(table, types)) {
    await changeSchema(write, sql);
    if (io.dryRun && capabilities.rollsBackPrerequisites) await driver.run(sql);
  }
}

/** In a dry run, counts the rows that a statement would change, and keeps the first few. `from` is what follows FROM. */
export async function previewRows(
  { session: { bulk, driver, io }, written, preview, part }: TableWrite,
  change: keyof Preview["samples"],
  list: string,
  from: string,
  order = "",
): Promise<void> {
  written[change] = await countRows(driver, from);
  if (written[change] === 0) return;
  const query = `select ${list} from ${from} ${order} limit ${SAMPLES}`;
  const table = await bulk.read({ query, params: [], io, part });
  preview.samples[change] = await allRows(io.staging, await io.staging.stage(table));
}
