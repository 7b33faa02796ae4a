import type { TableName, TargetTrigger, TriggerEvent } from "../../schema/model.ts";
import { literal, quote } from "./dialect.ts";
import type { PostgresDriver } from "./driver.ts";

/** The bits of `pg_trigger.tgtype`. A TRUNCATE counts as a delete. */
const EVENT_BITS: [TriggerEvent, number][] = [
  ["insert", 4],
  ["delete", 8 | 32],
  ["update", 16],
];

/** The rules of these tables, and their triggers and those of their partitions. Those that enforce a constraint stay on. */
export async function triggersOf(driver: PostgresDriver, tables: readonly TableName[]): Promise<TargetTrigger[]> {
  const rows = await driver.texts(`with recursive t(at, oid, own) as (
      select at, name::regclass::oid, true from unnest(array[${tables.map(({ sql }) => literal(sql))}]) with ordinality w(name, at)
      union select at, inhrelid, false from t join pg_catalog.pg_inherits on inhparent = t.oid
    ), g(oid, kind, name, events, enabled, instead) as (
      select tgrelid, 'trigger', tgname, tgtype::int, tgenabled, false from pg_catalog.pg_trigger where not tgisinternal or tgconstraint = 0
      union all select ev_class, 'rule', rulename, case ev_type when '2' then 16 when '3' then 4 when '4' then 8 else 0 end, ev_enabled, is_instead
        from pg_catalog.pg_rewrite
    )
    select at, t.oid::regclass, kind, name, events, enabled, pg_has_role(relowner, 'usage'), instead
    from t join g using (oid) join pg_catalog.pg_class c on c.oid = t.oid
    where (own or kind = 'trigger') and enabled in ('A', case current_setting('session_replication_role') when 'replica' then 'R' else 'O' end::"char")
    order by 1, 2, 4`);
  return rows.map(([at, relation, kind, name, events, enabled, owned, instead]) => {
    const alter = (action: string): string => `alter table only ${relation} ${action} ${kind} ${quote(name!)}`;
    const [off, on] = [alter("disable"), alter({ A: "enable always", R: "enable replica" }[enabled!] ?? "enable")];
    const fired = EVENT_BITS.filter(([, bits]) => Number(events) & bits).map(([event]) => event);
    return {
      what: `${kind} ${name}`,
      table: tables[Number(at) - 1]!,
      events: fired,
      // COPY ignores rules, and a merge's INSERT would have none of its rows left for a rule that runs after it.
      unsupported: kind === "rule" && (instead === "t" || fired.includes("insert")),
      switch: owned === "t" ? { off, on } : { refusal: "only the table's owner may do that" },
    };
  });
}
