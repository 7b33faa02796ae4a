import { KirkeError } from "../../../common/error.ts";
import { suggest } from "../../../common/suggest.ts";
import type { Column } from "../../../staging/table.ts";
import { namesOf, quoted } from "../schema/names.ts";
import { diffSchema, type SchemaDiff } from "../schema/schema-diff.ts";
import { convertedColumns } from "./convert-option.ts";
import { unsuitedOrigins } from "./origin-trial.ts";
import { addPrerequisites, stageInput, type TableWrite } from "./table-write.ts";

// The policy for an existing table whose columns differ from the rows'. A column that the rows lack keeps its value or
// its default. One of another type has its values converted, and is never altered. One that the table lacks is added
// if `addColumns` is set, and refused if it is not.

const compare = ({ session, def, unadded }: TableWrite, columns: readonly Column[]): SchemaDiff =>
  diffSchema(columns, [...def!.columns, ...unadded], (name) => session.dialect.fitName(name));

/** Makes the changes that the policy allows. It is a step of its own, since an engine may commit at each one. */
export async function alterTable(write: TableWrite): Promise<void> {
  const { session, input, options } = write;
  const { dialect, editor, types, io } = session;
  const def = write.def!;
  if (!options.addColumns || (input.stream && compare(write, input.stream.columns).missing.length === 0)) return;
  // A new column's type must be final, so the rows are staged first.
  const { columns } = await stageInput(input, io);
  for (const notice of await types.study(columns)) io.notice(notice);
  const { missing } = compare(write, convertedColumns(write, columns));
  const unsuited = await unsuitedOrigins(write, namesOf(missing));
  const added = missing.map((column) => ({
    name: dialect.fitName(column.name),
    type: types.typeFor(unsuited.includes(column.name) ? { ...column, origin: undefined } : column, {}),
  }));
  await addPrerequisites(write, def, added);
  for (const column of added) {
    write.preview.statements.push(`alter table ${def.sql} add column ${dialect.columnSql(column)}`);
    (io.dryRun ? write.unadded : def.columns).push(column);
    if (io.dryRun) continue;
    await editor.addColumn(def, column);
    io.notice(`added the column "${column.name}" (${column.type.type}) to "${def.name}"`);
  }
}

/** Matches the rows' columns to the table's, and refuses those that it still lacks. */
export function matchColumns(write: TableWrite, columns: readonly Column[]): SchemaDiff {
  const diff = compare(write, columns);
  const missing = namesOf(diff.missing);
  if (missing.length === 0) return diff;
  const near = suggest(missing[0]!, namesOf(write.def!.columns));
  throw new KirkeError("data", `it has no column ${quoted(missing)}`, {
    column: missing[0],
    hint: `${near?.startsWith("Did") ? `${near} ` : ""}Set addColumns: true to add what is missing, or leave it out of the rows.`,
  });
}
