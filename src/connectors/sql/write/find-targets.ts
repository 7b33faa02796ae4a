import { KirkeError } from "../../../common/error.ts";
import type { WriteRequest } from "../../../formats/contract.ts";
import type { Session } from "../engines/session.ts";
import { modeOf } from "../modes/modes.ts";
import type { TableInput } from "../schema/model.ts";
import { namesOf } from "../schema/names.ts";
import type { TableWrite } from "./table-write.ts";

/** Locks the target's tables, and gives a write for each input: to the table that has its name, or to a new one. */
export async function findTargets(
  session: Session,
  inputs: readonly TableInput[],
  options: WriteRequest,
  wholeDatabase: boolean,
): Promise<TableWrite[]> {
  const { capabilities, catalog, dialect, editor, io, location } = session;
  const wanted = inputs.map(({ name, like }) => dialect.newTable(name, like?.name === name ? like.schema : undefined));
  await editor.lock(namesOf(wanted));
  const fold = (name: string): string => (capabilities.foldsCase ? name.toLowerCase() : name);
  const tables = new Map((await catalog.tables()).map((table) => [fold(table.name), table]));
  const found = inputs.map(({ name }, at) => tables.get(fold(name)) ?? tables.get(fold(wanted[at]!.name)));
  const described = await catalog.describe(found.filter((table) => table !== undefined));
  const defs = new Map(described.map((def) => [def.name, def]));
  for (const def of described.filter(({ kind, unsafe }) => kind === "view" || unsafe)) {
    const sql = def.unsafe && (await editor.standIn?.(def));
    if (!sql) throw new KirkeError("usage", `cannot write to "${def.name}": ${def.unsafe ?? "it is a view"}`);
    def.sql = sql;
  }
  const seen = new Set<string>();
  return inputs.map((input, at) => {
    const def = found[at] && defs.get(found[at].name);
    const target = def ?? wanted[at]!;
    const { name } = target;
    if (seen.has(fold(name))) throw new KirkeError("usage", `two tables would both be "${name}" in the target`);
    seen.add(fold(name));
    if (!def && !input.name.endsWith(name))
      io.notice(`"${input.name}" is too long a name for the target, and became "${name}"`);
    return {
      session,
      options,
      mode: modeOf(options.mode),
      input,
      target,
      def,
      isNew: !def,
      wholeDatabase,
      part: wholeDatabase || inputs.length > 1 ? input.name : undefined,
      unadded: [],
      carriedKeys: [],
      lost: [],
      inbound: [],
      skipped: 0,
      written: { target: `${location.label} ${name}`, table: name, rows: 0, inserted: 0 },
      preview: { statements: [], samples: {} },
    };
  });
}
