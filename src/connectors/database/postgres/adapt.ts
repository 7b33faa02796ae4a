import type { TableDef } from "../model.ts";
import { INERT } from "../params.ts";

/** Clauses that a newer source can have, and the first version that takes each. */
const CLAUSES: [clause: RegExp, since: number][] = [
  [/\) INCLUDE \(/, 11],
  // Version 10 has partitions, but no keys or indexes on their parent.
  [/^partition by /, 11],
  [/\) stored$/, 12],
  [/ NULLS NOT DISTINCT/, 15],
  [/\) virtual$| NOT ENFORCED| WITHOUT OVERLAPS|constraint +NOT NULL /, 18],
];

/** A source's table, less the clauses that a target of this version lacks. Each is then listed as not carried. */
export function adaptTable(like: TableDef, version: number): TableDef {
  const missing = CLAUSES.filter(([, since]) => version < since);
  if (missing.length === 0 || like.columns[0]?.type.engine !== "postgres") return like;
  const needs = (sql = ""): number | undefined => missing.find(([clause]) => clause.test(sql.replace(INERT, "")))?.[1];
  const lost = (what: string, sql: string | undefined): { what: string }[] =>
    needs(sql) ? [{ what: `${what} (it needs Postgres ${needs(sql)}, and the target runs ${version})` }] : [];
  return {
    ...like,
    columns: like.columns.map((column) => (needs(column.generated?.sql) ? { ...column, generated: {} } : column)),
    indexes: like.indexes.map((index) =>
      needs(index.sql?.("")) ? { ...index, sql: undefined, clauses: undefined } : index,
    ),
    extras: [
      ...like.extras.map((extra) => lost(extra.what, extra.sql?.(""))[0] ?? extra),
      ...like.indexes.flatMap(({ name, sql, clauses }) => lost(`${clauses} of index ${name}`, sql?.(""))),
      ...lost("partitioning", like.native?.suffix),
    ],
    native: needs(like.native?.suffix) ? undefined : like.native,
  };
}
