import type { Preview, WriteRequest } from "../../../formats/contract.ts";
import type { Conversion } from "../../../graph/database-options.ts";
import type { Mode } from "../../../graph/io-options.ts";
import type { Written } from "../../connector.ts";
import type { Session } from "../engines/session.ts";
import type { ForeignKey, Input, TableDef, TableName } from "../schema/model.ts";

/** The write of one table. */
export interface Job {
  session: Session;
  options: WriteRequest;
  input: Input;
  target: TableName;
  /** The table as it is now: missing until a new one is made. */
  def?: TableDef;
  isNew: boolean;
  /** The name that a new table is built under, if another session has chosen it. */
  building?: string;
  mode: Mode;
  /** The foreign keys by which tables outside this write refer to it, where they can matter. */
  inbound: ForeignKey[];
  /** From the `convert` option, by the name of the column as the user gave it. */
  conversions?: ReadonlyMap<string, Conversion>;
  /** Names the table in progress, when there are several. */
  part?: string;
  written: Written;
  preview: Preview;
  /** The target's columns that the rows filled. */
  filled: string[];
  /** The triggers that the write fires, where they could skip a row. */
  triggers?: string[];
  /** How many of the rows they skipped. */
  skipped?: number;
  /** A query of the rows as they were stored, for `returning`: what follows its select list. */
  stored?: string;
}

/** Runs a statement that changes the schema, or in a dry run only notes it. */
export async function change({ session, preview }: Job, sql: string): Promise<void> {
  if (session.io.dryRun) preview.statements.push(sql);
  else await session.driver.run(sql);
}

/** The same for a schema or a type. A dry run's batch table needs the types too. */
export async function prepare(job: Job, sql: string): Promise<void> {
  await change(job, sql);
  if (job.session.io.dryRun && job.session.capabilities.rollsBackPrerequisites) await job.session.driver.run(sql);
}
