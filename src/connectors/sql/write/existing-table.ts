import { KirkeError } from "../../../common/error.ts";
import { suggest } from "../../../common/suggest.ts";
import type { Column } from "../../../staging/table.ts";
import { type ColumnDef, hasIndexOn, primaryKeyOf } from "../schema/model.ts";
import { named, namesOf, quoted } from "../schema/names.ts";
import { applyBatch, loadBatch } from "./batch.ts";
import { convertedColumns } from "./convert-option.ts";
import { loadRows } from "./load-rows.ts";
import { stagedInput } from "./mapping.ts";
import { type Job, prepare } from "./table-write.ts";

/** The rows' own names for the columns of `key`. */
export function keyIn(columns: readonly Column[], key: string | readonly string[]): string[] {
  return [key].flat().map((name) => {
    const column = named(columns, name);
    if (column) return column.name;
    throw new KirkeError("usage", `the rows have no column "${name}" for the key`, {
      hint: suggest(name, namesOf(columns)),
    });
  });
}

export const noKey = (): KirkeError =>
  new KirkeError("usage", "a merge needs a key, and the table has no primary key", {
    hint: 'Name the columns that identify a row, as in key: "id".',
  });

/** With `addColumns`, adds those that the table lacks. Their types must be final, so the rows are staged first. */
export async function addColumns(job: Job): Promise<ColumnDef[]> {
  const { session, input } = job;
  const def = job.def!;
  const lacks = ({ name }: Column): boolean => !named(def.columns, session.dialect.fitName(name));
  if (input.stream && !input.stream.columns.some(lacks)) return [];
  job.input = await stagedInput(input, session.io.staging);
  const table = await job.input.table();
  for (const notice of await session.types.study(table.columns)) session.io.notice(notice);
  const added = convertedColumns(job, table.columns)
    .filter(lacks)
    .map((column) => ({ name: session.dialect.fitName(column.name), type: session.types.typeFor(column, {}) }));
  for (const sql of await session.editor.prerequisites(
    def,
    added.map(({ type }) => type),
  )) {
    await prepare(job, sql);
  }
  for (const column of added) {
    const sql = session.dialect.columnSql(column);
    job.preview.statements.push(`alter table ${def.sql} add column ${sql}`);
    if (session.io.dryRun) continue;
    await session.editor.addColumn(def, column);
    def.columns.push(column);
    session.io.notice(`added the column "${column.name}" (${column.type.type}) to "${def.name}"`);
  }
  return session.io.dryRun ? added : [];
}

function targetsOf({ session }: Job, columns: readonly Column[], known: readonly ColumnDef[]): ColumnDef[] {
  const targets = columns.map(({ name }) => named(known, session.dialect.fitName(name)));
  const missing = namesOf(columns.filter((_, at) => !targets[at]));
  if (missing.length === 0) return targets as ColumnDef[];
  const near = suggest(missing[0]!, namesOf(known));
  throw new KirkeError("data", `it has no column ${quoted(missing)}`, {
    column: missing[0],
    hint: `${near?.startsWith("Did") ? `${near} ` : ""}Set addColumns: true to add what is missing, or leave it out of the rows.`,
  });
}

/** Loads rows into a table that was there before. `pretended` are the columns that a dry run would have added. */
export async function writeExisting(job: Job, pretended: readonly ColumnDef[]): Promise<void> {
  const { session, options, written, mode } = job;
  const def = job.def!;
  const remarks = new Set<string>();
  await loadRows(job, {
    async place(columns) {
      const all = targetsOf(job, columns, [...def.columns, ...pretended]);
      for (const { name } of all.filter(({ generated }) => generated)) {
        remarks.add(`"${def.name}" computes "${name}" itself, so the rows' values for it were not used`);
      }
      let key: string[] = [];
      if (mode === "merge" && columns.length > 0) {
        const wanted = options.key ?? primaryKeyOf(def) ?? (job.input.like && primaryKeyOf(job.input.like));
        if (!wanted?.length) throw noKey();
        const own = [wanted].flat().map((name) => columns[namesOf(all).indexOf(name)]?.name ?? name);
        key = keyIn(columns, own).map((name) => all[namesOf(columns).indexOf(name)]!.name);
        if (!hasIndexOn(def, key)) {
          remarks.add(`"${def.name}" has no index on ${quoted(key)}, so each merge reads the whole table`);
        }
      }
      return {
        targets: all.map((target) => (target.generated ? undefined : target)),
        key,
        run: (send, filled) =>
          session.driver.attempt(async () => {
            job.filled = namesOf(filled);
            if (filled.length > 0 && (mode === "merge" || options.returning || session.io.dryRun)) {
              return applyBatch(job, def, await loadBatch(job, filled, key, send));
            }
            written.inserted = await send(def.sql, false);
            written.rows = written.inserted + job.skipped!;
          }),
      };
    },
  });
  for (const remark of remarks) session.io.notice(remark);
}
