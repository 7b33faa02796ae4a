import { TIMESTAMPTZ } from "../../../types/logical.ts";
import { nameIndexes, type ReserveName } from "../schema/index-names.ts";
import { namesOf, quotedFew } from "../schema/names.ts";
import { planTable, type TablePlan, type TableRequest, type Widening, widenColumn } from "../schema/plan-table.ts";
import { diffSchema } from "../schema/schema-diff.ts";
import { keysForColumns } from "./carry-keys.ts";
import { convertedColumns } from "./convert-option.ts";
import { loadRows, type Placement } from "./load-rows.ts";
import { unsuitedOrigins } from "./origin-trial.ts";
import { addPrerequisites, changeSchema, keyColumns, type TableWrite } from "./table-write.ts";

interface NewPlacement extends Placement, TablePlan {
  request: TableRequest;
}

/** Tells of the columns that did not get the rows' name or their usual type. */
function noticeChanges({ session: { io } }: TableWrite, { table, request }: NewPlacement): void {
  const widened = request.columns.flatMap((column, at) => {
    const { name, type } = table.columns[at]!;
    if (name !== column.name) io.notice(`"${column.name}" is too long a name for the target, and became "${name}"`);
    const to = type.type + (column.type === TIMESTAMPTZ ? " in UTC" : "");
    return request.widenings.get(column.name)?.level ? { name, to } : [];
  });
  for (const [to, group] of Map.groupBy(widened, ({ to }) => to)) {
    const which = `${quotedFew(namesOf(group))} of "${table.name}"`;
    io.notice(`${which} ${group.length > 1 ? "were" : "was"} made ${to}, to hold every value exactly`);
  }
}

/** Makes a table, loads it, and then adds its indexes. `workName` is where to build it, if another session has chosen that. */
export async function writeNewTable(write: TableWrite, reserveName: ReserveName, workName?: string): Promise<void> {
  const { session, input, target, wholeDatabase } = write;
  const { dialect, editor, types, io } = session;
  if ((input.stream ?? (await input.table())).columns.length === 0)
    return io.notice(`"${target.name}" was not made: there are no rows to take its columns from`);
  const like = input.like && (await editor.adapt(input.like));
  const name = { ...target, sql: io.dryRun ? target.sql : (workName ?? editor.building(target)) };
  const unsuited = await unsuitedOrigins(write);
  const widenings = new Map<string, Widening>(unsuited.map((name) => [name, { level: 1 }]));
  const common = { name, like, reshaped: input.reshaped, wholeDatabase, widenings };

  const placement = await loadRows<NewPlacement>(write, {
    async place(given) {
      const columns = convertedColumns(write, given);
      for (const notice of await types.study(columns)) io.notice(notice);
      const key = namesOf(keyColumns(write, columns));
      const request = { ...common, columns, key, foreignKeys: keysForColumns(write, columns) };
      const plan = planTable(session, request);
      const { table, statements } = plan;
      const create = async (): Promise<void> => {
        write.preview.statements = [];
        await addPrerequisites(write, table, table.columns);
        for (const sql of statements) await changeSchema(write, sql);
      };
      return { ...plan, request, create, diff: diffSchema(given, table.columns, (name) => dialect.fitName(name)) };
    },
    widen: ({ request }, errors) =>
      errors.map(({ mapping, text }) => widenColumn(session, request, mapping, text === null)).includes(true),
  });

  const { table, lost, notice } = placement;
  if (notice) io.notice(notice);
  write.def = table;
  await editor.advance(table, io.dryRun ? [] : table.columns.filter(({ identity }) => identity));
  await nameIndexes(session, table, like, reserveName);
  for (const sql of [...dialect.indexStatements(table), ...table.extras.map((extra) => extra.sql!.join(table.sql))])
    await changeSchema(write, sql);
  noticeChanges(write, placement);
  write.lost.push(...lost);
}
