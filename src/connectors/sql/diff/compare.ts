import { rawJson } from "../../../common/decimal.ts";
import { KirkeError } from "../../../common/error.ts";
import { orderedObject } from "../../../common/key-order.ts";
import { quoteName } from "../../../common/quote.ts";
import type { Row } from "../../../graph/context.ts";
import { allRows } from "../../../staging/read-rows.ts";
import type { Staging } from "../../../staging/staging.ts";
import type { Column, Table } from "../../../staging/table.ts";
import { named, namesOf, pairByName, unknownName } from "../schema/names.ts";
import { comparable, type Medium } from "./comparable.ts";

const SAMPLES = 10;

/** JSON's own null, which is shown apart from NULL. */
const JSON_NULL = rawJson("null");

/** How two tables differ. Each list of rows holds the first few. */
export interface Comparison {
  same: boolean;
  rows: { a: number; b: number };
  /** Without one, whole rows are matched, and a changed row is one only in `a` and one only in `b`. */
  key?: string[];
  columnsOnlyInA: string[];
  columnsOnlyInB: string[];
  onlyInA: { count: number; rows: Row[] };
  onlyInB: { count: number; rows: Row[] };
  changed: {
    count: number;
    /** How many rows differ in each column. */
    columns: Record<string, number>;
    rows: { key: Row; columns: Record<string, { a: unknown; b: unknown }> }[];
  };
}

export interface Compared extends Medium {
  table: Table;
}

function keyIndexes(pairs: readonly [Column, Column][], key: readonly string[]): number[] {
  const columns = pairs.map(([a]) => a);
  return key.map((name) => {
    const column = named(columns, name);
    if (column) return columns.indexOf(column);
    throw unknownName(`"${name}" cannot be the key: it is not a column of both sides`, name, columns);
  });
}

/** Compares every value of two tables. The order of their rows and columns, and the case of column names, do not count. */
export async function compareTables(
  staging: Staging,
  left: Compared,
  right: Compared,
  key?: readonly string[],
): Promise<Comparison> {
  const [a, b] = await Promise.all([staging.stage(left.table), staging.stage(right.table)]);
  const { pairs, onlyInA, onlyInB } = pairByName(a.columns, b.columns);
  // A file with no rows may have no columns to tell.
  const shapeless = a.columns.length === 0 || b.columns.length === 0;
  const [columnsOnlyInA, columnsOnlyInB] = shapeless ? [[], []] : [namesOf(onlyInA), namesOf(onlyInB)];
  const result: Comparison = {
    same: columnsOnlyInA.length + columnsOnlyInB.length === 0,
    rows: { a: a.count, b: b.count },
    columnsOnlyInA,
    columnsOnlyInB,
    onlyInA: { count: 0, rows: [] },
    onlyInB: { count: 0, rows: [] },
    changed: { count: 0, columns: {}, rows: [] },
  };
  const keyAt = key && !shapeless ? keyIndexes(pairs, key) : [];
  const expressions = pairs.map(([a, b]) => comparable({ ...left, column: a }, { ...right, column: b }));
  const names = expressions.map(([own], at) => own.map((_, part) => `v${at}_${part}`));
  const [sqlA, sqlB] = [a, b].map(({ sql }, side) => {
    const list = expressions.flatMap((both, at) =>
      both[side]!.map((expression, part) => `${expression} as ${names[at]![part]}`),
    );
    const shown = pairs.map((pair, at) => `${quoteName(pair[side]!.name)} as s${at}`);
    return `(select ${["true as here", ...list, ...shown]} from (${sql}))`;
  }) as [string, string];
  const equal = (at: readonly number[]): string =>
    at.flatMap((index) => names[index]!.map((name) => `a.${name} is not distinct from b.${name}`)).join(" and ") ||
    "true";
  const every = [...pairs.keys()];
  const nameAt = (at: number): string => pairs[at]![0].name;
  const valuesOf = async (side: "a" | "b", at: readonly number[], rest: string): Promise<Row[]> => {
    const columns = at.map((index) => ({ ...pairs[index]![side === "a" ? 0 : 1], name: nameAt(index) }));
    const list = at.map((index) => `${side}.s${index} as ${quoteName(nameAt(index))}`);
    return columns.length === 0 ? [] : allRows(staging, { columns, sql: `select ${list} ${rest} limit ${SAMPLES}` });
  };
  if (keyAt.length > 0) result.key = keyAt.map(nameAt);
  // A copy usually keeps the order of its rows, and then needs no join.
  if (a.count === b.count && !(await staging.exists(`${sqlA} a positional join ${sqlB} b where not (${equal(every)})`)))
    return result;
  await staging.allowMoreMemory();
  const listOf = (at: readonly number[]): string => at.flatMap((index) => names[index]!).join(", ");
  const repeats = (sql: string): Promise<boolean> =>
    staging.exists(`${sql} group by ${listOf(keyAt)} having count(*) > 1`);
  if (result.key && ((await repeats(sqlA)) || (await repeats(sqlB)))) {
    throw new KirkeError("usage", `${result.key.join(", ")} cannot be the key: two rows have the same`, {
      hint: "Leave out --key to compare whole rows.",
    });
  }
  const matched = result.key ? keyAt : every;
  // Equal rows are numbered, so that one that is there twice must be there twice on the other side.
  const counted = (sql: string): string =>
    result.key ? sql : `(select *, row_number() over (partition by ${listOf(every) || "here"}) as nth from ${sql})`;
  const from = `from ${counted(sqlA)} a full join ${counted(sqlB)} b on ${equal(matched)}${result.key ? "" : " and a.nth = b.nth"}`;
  const others = every.filter((at) => !matched.includes(at));
  const changed = (at: readonly number[]): string => `a.here and b.here and not (${equal(at)})`;
  const conditions = ["b.here is null", "a.here is null", changed(others), ...others.map((at) => changed([at]))];
  const counts = conditions.map((condition) => `(count(*) filter (${condition}))::VARCHAR`);
  const [inA, inB, differing, ...byColumn] = (await staging.texts(`select ${counts} ${from}`))[0]!.map(Number);
  const where = (condition: string, side: string): string =>
    `${from} where ${condition} order by ${matched.flatMap((at) => names[at]!.map((name) => `${side}.${name}`))}`;
  if (inA) result.onlyInA = { count: inA, rows: await valuesOf("a", matched, where(conditions[0]!, "a")) };
  if (inB) result.onlyInB = { count: inB, rows: await valuesOf("b", matched, where(conditions[1]!, "b")) };
  result.same &&= !inA && !inB && !differing;
  if (!differing) return result;
  const touched = others.filter((_, place) => byColumn[place]! > 0);
  const rest = where(changed(others), "a");
  const [keys, inLeft, inRight, flags] = await Promise.all([
    valuesOf("a", keyAt, rest),
    valuesOf("a", touched, rest),
    valuesOf("b", touched, rest),
    staging.texts(
      `select ${touched.map((at) => `concat_ws(' ', ${equal([at])}, a.s${at} is null, b.s${at} is null)`)} ${rest} limit ${SAMPLES}`,
    ),
  ]);
  result.changed = {
    count: differing,
    columns: orderedObject(touched.map((at) => [nameAt(at), byColumn[others.indexOf(at)]!])),
    rows: keys.map((key, row) => {
      const changes = touched.flatMap((at, place) => {
        const [same, ...absent] = flags[row]![place]!.split(" ").map((flag) => flag === "true");
        const [a, b] = [inLeft, inRight].map(
          (rows, side) => rows[row]![nameAt(at)] ?? (absent[side] ? null : JSON_NULL),
        );
        return same ? [] : [[nameAt(at), { a, b }] as const];
      });
      return { key, columns: orderedObject(changes) };
    }),
  };
  return result;
}
