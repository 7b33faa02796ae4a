import { KirkeError } from "../../../graph/error.ts";
import { isNumeric } from "../../../staging/types.ts";
import type { ColumnDef, TableDef } from "../model.ts";
import type { PostgresSession } from "./session.ts";

/** Moves sequences forward, never back. A new column that is too wide for an identity gets its sequence here. */
export async function advanceSequences(
  session: PostgresSession,
  table: TableDef,
  columns: readonly ColumnDef[],
): Promise<void> {
  for (const { name, type, identity } of columns) {
    if (!isNumeric(type.holds) && !type.numeral) continue;
    const column = session.quote(name);
    let sequence = identity!.sequence;
    if (!sequence && type.holds.startsWith("DECIMAL")) {
      const own = session.fitName(`${table.name.slice(table.schema ? table.schema.length + 1 : 0)}_${name}_seq`);
      sequence = session.catalog.nameOf(table.schema ?? session.schema, own).sql;
      await session.run(`create sequence ${sequence} owned by ${table.sql}.${column};
          alter table ${table.sql} alter ${column} set default nextval(${session.literal(sequence)})`);
    }
    const id = sequence
      ? session.literal(sequence)
      : `pg_get_serial_sequence(${session.literal(table.sql)}, ${session.literal(name)})`;
    const highest = `(select greatest(max(${column}), ${BigInt(identity!.next ?? 1) - 1n}) from ${table.sql})`;
    // An application's user can often draw from a sequence but not set it, which matters only if it has to move.
    if (identity!.sequence) {
      const [[past, may] = []] = await session.texts(`select
        case when has_sequence_privilege(${id}, 'select, usage') then pg_sequence_last_value(${id}::regclass) >= ${highest} end,
        has_sequence_privilege(${id}, 'select') and has_sequence_privilege(${id}, 'update')`);
      if (past === "t") continue;
      if (may !== "t") {
        throw new KirkeError("task", `this user may not move the sequence ${sequence} past the ids in "${name}"`, {
          hint: `Grant SELECT and UPDATE on the sequence, or leave "${name}" out of the rows.`,
        });
      }
    }
    const next = identity!.sequence ? `(select last_value::numeric + is_called::int from ${sequence})` : "1";
    await session.run(`select setval(${id}, least(top, (select seqmax from pg_sequence where seqrelid = ${id}::regclass))::bigint)
        from ${highest} m(top) where top >= ${next}`);
  }
}
