import { KirkeError } from "../../../../common/error.ts";
import { isNumeric } from "../../../../types/logical.ts";
import type { ColumnDef, TableDef } from "../../schema/model.ts";
import { countRows } from "../contract/driver.ts";
import { fitName, literal, ownName, quote, tableNameOf, takesIdentity } from "./dialect.ts";
import type { PostgresDriver } from "./driver.ts";

/** The table and the column whose ids a sequence must pass. */
type Ids = { table: string; column: string };

/**
 * A query with one row if a sequence has to move. `state` gives its step, least, greatest and next value. `goal` is the
 * later of that and the source's next value, and whole steps further on if an id is in the way.
 */
function goalSql(state: string, sourceNext: string | undefined, ids?: Ids): string {
  const edge = (end: string): string =>
    `(select ${end}(t.${ids!.column}) from ${ids!.table} t where t.${ids!.column} between q.low and q.high)`;
  const given = sourceNext === undefined ? "null" : BigInt(sourceNext);
  return `(${state}) q(step, low, high, next),
    lateral (select case when (${given} - next) * step > 0 or next is null then ${given} else next end::numeric,
      ${ids ? `case when step > 0 then ${edge("max")} else ${edge("min")} end` : "null::numeric"} offset 0) b(base, edge),
    lateral (select base + case when (edge - base) * step >= 0 then (div(edge - base, step) + 1) * step else 0 end) g(goal)
    where goal <> next or (next is null and coalesce(base, edge) is not null)`;
}

/** Moves a sequence forward, never back. Where it can, it leaves the sequence as called, so that USAGE shows its place. */
export function moveSql(id: string, state: string, sourceNext: string | undefined, ids?: Ids): string {
  const called = "(goal - step between low and high or goal not between low and high)";
  const value = `least(greatest(goal - ${called}::int * step, low), high)::bigint`;
  return `select setval(${id}, ${value}, ${called}) from ${goalSql(state, sourceNext, ids)}`;
}

async function makeSequence(driver: PostgresDriver, table: TableDef, { name, identity }: ColumnDef): Promise<string> {
  const column = quote(name);
  const { sql } = tableNameOf(driver, table.schema, fitName(`${ownName(table)}_${name}_seq`));
  await driver.run(`create sequence ${sql} ${identity!.options ?? ""} owned by ${table.sql}.${column};
    alter table ${table.sql} alter ${column} set default nextval(${literal(sql)})`);
  return sql;
}

/** The `state` of `moveSql`. `next` is in terms of `step`, and by default reads the sequence. */
function stateSql(driver: PostgresDriver, sequence: string, id: string, next?: string): string {
  const own = `(select last_value::numeric + is_called::int * step from ${sequence})`;
  const settings = driver.since(
    10,
    `select seqincrement, seqmin, seqmax, seqstart from pg_sequence where seqrelid = ${id}::regclass`,
    `select increment_by, min_value, max_value, start_value from ${sequence}`,
  );
  return `select step, low, high, ${next ?? own} from (${settings}) s(step, low, high, start)`;
}

/** An application's user can often draw from a sequence but not set it, which matters only if it has to move. */
async function mayMove(driver: PostgresDriver, { name, identity }: ColumnDef, ids: Ids): Promise<boolean> {
  const sequence = identity!.sequence!;
  const id = literal(sequence);
  const [[select, update, usage] = []] = await driver.texts(
    `select ${["select", "update", "usage"].map((right) => `has_sequence_privilege(${id}, '${right}')`)}`,
  );
  if (select === "t" && update === "t") return true;
  if (select === "t" || driver.version >= 10) {
    const shown = usage === "t" ? `pg_sequence_last_value(${id})::numeric + step` : "null::numeric";
    const state = stateSql(driver, sequence, id, select === "t" ? undefined : shown);
    if ((await countRows(driver, goalSql(state, identity!.next, ids))) === 0) return false;
  }
  throw new KirkeError("task", `this user may not move the sequence ${sequence} past the ids in "${name}"`, {
    hint: `Grant SELECT and UPDATE on the sequence, or leave "${name}" out of the rows.`,
  });
}

/** Moves sequences past the table's ids and up to the source's. A new column that is no identity gets its sequence here. */
export async function advanceSequences(
  driver: PostgresDriver,
  table: TableDef,
  columns: readonly ColumnDef[],
): Promise<void> {
  for (const column of columns.filter(({ type }) => isNumeric(type.holds) || type.numeral)) {
    const { sequence: given, next, options } = column.identity!;
    const ids = { table: table.sql, column: quote(column.name) };
    if (given && !(await mayMove(driver, column, ids))) continue;
    const sequence = given ?? (takesIdentity(driver, column) ? "" : await makeSequence(driver, table, column));
    const id = sequence ? literal(sequence) : `pg_get_serial_sequence(${literal(table.sql)}, ${literal(column.name)})`;
    if (!sequence && !options) {
      // The usual new identity counts up from 1, and this statement is much quicker to plan.
      await driver.run(`select setval(${id}, least(top, (select seqmax from pg_sequence where seqrelid = ${id}::regclass))::bigint)
        from (select greatest(max(${ids.column}), ${BigInt(next ?? 1) - 1n}) from ${table.sql}) m(top) where top >= 1`);
      continue;
    }
    const state = stateSql(driver, sequence, id, given ? undefined : "start::numeric");
    // A sequence that cycles gives its numbers out again by design.
    const move = (): Promise<number> =>
      driver.run(moveSql(id, state, next, options?.endsWith("cycle") ? undefined : ids));
    // A rollback does not undo a move, and it frees the lock on a sequence that was only read.
    await (given ? driver.briefly(move) : move());
  }
}
