import type { Column } from "../../../staging/table.ts";
import { TIMESTAMPTZ } from "../../../types/logical.ts";
import { type ForeignKey, type NativeType, primaryKeyOf, type TableDef } from "../schema/model.ts";
import { named, namesOf, quotedFew } from "../schema/names.ts";
import { type Design, design, type Loosened } from "../schema/plan-table.ts";
import { applyBatch, loadBatch } from "./batch.ts";
import type { ConversionError } from "./conversion-errors.ts";
import { keyIn, noKey } from "./existing-table.ts";
import { loadRows } from "./load-rows.ts";
import { change, type Job, prepare } from "./table-write.ts";

/** What the new tables of one write share. */
export interface Site {
  /** The source's foreign keys that a new table can have, in the target's names. */
  keysOf(job: Job, columns: readonly Column[]): ForeignKey[];
  /** The target's table, once it is there. */
  defOf(name: string): TableDef | undefined;
  /** A name for an index or a key that nothing else has. */
  freeName(wanted: string): Promise<string>;
  /** Notes something that the source had and the new table has not. */
  lose(table: TableDef, what: string): void;
}

async function nameIndexes({ session, input }: Job, def: TableDef, site: Site): Promise<void> {
  const table = def.name.slice(def.schema ? def.schema.length + 1 : 0);
  const same = input.like?.columns[0]?.type.engine === session.engine && input.like.name === def.name;
  for (const index of def.indexes) {
    const { name, kind, columns } = index;
    if (kind === "primary" && session.dialect.inlineKeys.includes(kind)) index.name = undefined;
    else if (kind === "primary" && !(same && name)) index.name = await site.freeName(`${table}_pkey`);
    else if (name && same && session.capabilities.indexNamesPerTable) continue;
    else if (name && (same || name.toLowerCase().includes(table.toLowerCase()))) index.name = await site.freeName(name);
    else index.name = await site.freeName(`${table}_${name ?? `${columns.join("_")}_key`}`);
  }
}

/** Makes a table, loads it, and then adds its indexes. A column that cannot hold a value is made roomier if it can be. */
export async function writeNew(job: Job, site: Site): Promise<void> {
  const { session, options, written, mode } = job;
  const input = { ...job.input, like: job.input.like && (await session.editor.adapt(job.input.like)) };
  const { io } = session;
  const table = {
    ...job.target,
    sql: io.dryRun ? job.target.sql : (job.building ?? session.editor.building(job.target)),
  };
  const loosened = new Map<string, Loosened>();
  let made: Design | undefined;
  let redesign: () => Design;
  let rowColumns: readonly Column[] = [];

  const loosen = ({ route: { column, target }, text }: ConversionError): boolean => {
    const before = loosened.get(column.name) ?? { type: 0 };
    const steps: Loosened[] =
      text === null
        ? [{ ...before, nullable: true }]
        : [1, 2].filter((type) => type > before.type).map((type) => ({ ...before, type: type as 1 | 2 }));
    return steps.some((step) => {
      loosened.set(column.name, step);
      const { type, required } = named(redesign().def.columns, target.name)!;
      return type.type !== target.type.type || Boolean(required) !== Boolean(target.required);
    });
  };

  await loadRows(job, {
    loosen: (misfits) => misfits.map(loosen).includes(true),
    async place(columns) {
      rowColumns = columns;
      if (columns.length === 0) return { targets: [], key: [], run: async () => {} };
      for (const notice of await session.types.study(columns)) session.io.notice(notice);
      const wanted = options.key ?? (mode === "merge" ? input.like && primaryKeyOf(input.like) : undefined);
      if (mode === "merge" && !wanted?.length) throw noKey();
      const key = wanted?.length ? keyIn(columns, wanted) : undefined;
      const foreignKeys = site.keysOf(job, columns);
      const parentTypes = new Map<string, NativeType>();
      redesign = () =>
        design(session, {
          table,
          input,
          columns,
          key,
          foreignKeys,
          parentTypes,
          loosened,
          wholeDatabase: job.part !== undefined,
        });
      for (const { parent, parentColumns, columns: own } of foreignKeys) {
        const { columns: theirs = [] } = (parent.name === table.name ? redesign().def : site.defOf(parent.name)) ?? {};
        for (const [at, name] of own.entries()) {
          const type = named(theirs, parentColumns[at]!)?.type;
          if (type) parentTypes.set(name, type);
        }
      }
      made = redesign();
      const { def } = made;
      const merged = mode === "merge" ? key!.map((name) => session.dialect.fitName(name)) : [];
      const create = made.create ?? session.dialect.createSql(def, foreignKeys);
      return {
        targets: def.columns.map((column) => (column.generated ? undefined : column)),
        key: merged,
        run: (send, filled) =>
          session.driver.attempt(async () => {
            job.filled = namesOf(filled);
            const before = await session.editor.prerequisites(
              def,
              def.columns.map(({ type }) => type),
            );
            job.preview.statements = [];
            for (const sql of before) await prepare(job, sql);
            for (const sql of [create, ...(def.native?.partitions ?? [])]) await change(job, sql);
            if (mode === "merge" || io.dryRun) return applyBatch(job, def, await loadBatch(job, filled, merged, send));
            written.rows = written.inserted = await send(def.sql, !def.native?.partitions);
            job.stored = `from ${def.sql} as t`;
          }, def),
      };
    },
  });
  if (!made || rowColumns.length === 0)
    return io.notice(`"${table.name}" was not made: there are no rows to take its columns from`);
  const { def, lost, notice } = made;
  if (notice) io.notice(notice);
  job.def = def;
  await session.editor.advance(def, io.dryRun ? [] : def.columns.filter(({ identity }) => identity));
  await nameIndexes(job, def, site);
  for (const sql of [...session.dialect.indexStatements(def), ...def.extras.map((extra) => extra.sql!.join(def.sql))])
    await change(job, sql);
  for (const [at, { name }] of def.columns.entries()) {
    const column = rowColumns[at]!;
    if (name !== column.name) io.notice(`"${column.name}" is too long a name for the target, and became "${name}"`);
  }
  const widened = def.columns.flatMap(({ name, type }, at) => {
    const column = rowColumns[at]!;
    return loosened.get(column.name)?.type
      ? { name, to: type.type + (column.type === TIMESTAMPTZ ? " in UTC" : "") }
      : [];
  });
  for (const [to, group] of Map.groupBy(widened, ({ to }) => to)) {
    const which = quotedFew(namesOf(group));
    io.notice(`${which} of "${def.name}" ${group.length > 1 ? "were" : "was"} made ${to}, to hold every value exactly`);
  }
  for (const what of lost) site.lose(def, what);
}
