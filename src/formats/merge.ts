import { quoteName, quoteText } from "../common/quote.ts";
import type { Counts } from "../graph/io-options.ts";
import { asWritten, spellingOf, withValues } from "../staging/source-text.ts";
import type { Staging } from "../staging/staging.ts";
import {
  aliased,
  type Column,
  metadataOf,
  type StagedTable,
  selectList,
  storedColumns,
  type Table,
} from "../staging/table.ts";
import { unionByName } from "../staging/union.ts";
import { convert } from "../types/convert.ts";
import { typeInfo, valueKind } from "../types/logical.ts";
import { textOf } from "../types/text.ts";
import type { ExistingFile, Placement, Preview } from "./contract.ts";
import { unmergeable } from "./refuse.ts";

const PLACE_COLUMNS = [
  { name: "kirke_row", type: "BIGINT" },
  { name: "kirke_changed", type: "VARCHAR[]" },
];

/** `places` selects `kirke_source`, the number of a new row, with `kirke_row` and `kirke_changed`. */
function placing(places: string): Placement["place"] {
  return (table) => {
    const placed = { ...metadataOf(table), columns: [...table.columns, ...PLACE_COLUMNS] };
    return {
      ...placed,
      sql: `select ${selectList(storedColumns(placed))} from (select *, row_number() over () as kirke_source from (${table.sql}))
        join (${places}) using (kirke_source) order by kirke_row nulls last, kirke_source`,
    };
  };
}

/** An append of so many rows, as a merge in which none matches. */
export function appending(inserted: number): Placement {
  const place: Placement["place"] = ({ columns, sql }) => ({
    columns: [...columns, ...PLACE_COLUMNS],
    sql: `select *, null::BIGINT as kirke_row, []::VARCHAR[] as kirke_changed from (${sql})`,
  });
  return { key: [], inserted, place };
}

export interface Merged {
  table: Table;
  /** The new rows, in the file's types where they fit those. */
  incoming: Table;
  placement: Placement;
  counts: Counts;
  /** The rows that change, or the first of them. */
  changes: Partial<Record<keyof Preview["samples"], Table | unknown[]>>;
}

/** The rows with each column in the type that the file has for it, where all of its values fit that exactly. */
async function conformed(staging: Staging, incoming: StagedTable, like: readonly Column[]): Promise<Table> {
  const known = new Map(like.map((column) => [column.name, column]));
  const columns: Column[] = [];
  const values: string[] = [];
  for (const column of incoming.columns) {
    const target = known.get(column.name) ?? column;
    const [reference, latitude] = [quoteName(column.name), target.type === "JSON" ? "same" : "target"] as const;
    const { value, exact } = convert(reference, column.type, target.type, latitude);
    const fits =
      (target.type !== "VARCHAR" || valueKind(column.type) === "string") &&
      (!exact || !(await staging.exists(`(${incoming.sql}) where not ${exact}`)));
    columns.push(fits ? target : column);
    values.push(fits ? value : reference);
  }
  const { count, scalar } = incoming;
  return { columns, count, scalar, sql: `select ${aliased(values, columns)} from (${incoming.sql})` };
}

/** The table with these columns as text. A CSV cell is as its file wrote it, unless that is a local spelling. */
function withText(given: StagedTable, names: readonly string[]): StagedTable {
  const table = asWritten(
    given,
    names.filter((name) => !spellingOf(given, name)?.local),
  );
  const typed = table.columns.filter(({ name }) => names.includes(name));
  const columns = table.columns.map((one) => (typed.includes(one) ? { name: one.name, type: "VARCHAR" } : one));
  const values = new Map(typed.map(({ name, type }) => [name, convert(quoteName(name), type, "VARCHAR").value]));
  return { ...withValues(table, columns, values), count: given.count };
}

/**
 * A file's rows and then the new ones, which are also given alone. A column takes a wider type only if the new values
 * need it. A CSV cell is text of no known type, so in a file with `oneType` for each column it makes text and not JSON.
 */
export async function joined(
  staging: Staging,
  before: StagedTable,
  incoming: StagedTable,
  oneType: boolean,
): Promise<{ all: Table; fitted: Table }> {
  const fitted = await conformed(staging, incoming, before.columns);
  const all = await unionByName(staging, [before, fitted]);
  const mixed = before.columns.flatMap(({ name, type }, at) => {
    const areCells = spellingOf(incoming, name) || incoming.columns.find((one) => one.name === name)?.text === "cell";
    return areCells && all.columns[at]!.type === "JSON" && !["any", "nested"].includes(valueKind(type)) ? name : [];
  });
  if (!oneType || mixed.length === 0) return { all, fitted };
  return joined(staging, withText(before, mixed), withText(incoming, mixed), false);
}

/** SQL for what a key is compared by. In a file of text `1.5` and `1.50` are one key, if the new rows' key is a number. */
function comparable(reference: string, { type }: Column, keyType: string): string {
  if (type !== "VARCHAR" && type !== "JSON") return reference;
  const text = textOf(reference, type);
  if (valueKind(keyType) === "any" || keyType === "VARCHAR") return text;
  const { value, exact = "true" } = convert(text, "VARCHAR", keyType);
  return `case when ${exact} then ${textOf(value, keyType)} else ${text} end`;
}

/**
 * Merges by key. A matched row stays in its place and keeps the columns that the new rows lack, the others follow in
 * their order, and the last of several with one key wins. `key` has the key's columns as the rows first had them.
 */
export async function merged(
  staging: Staging,
  before: StagedTable,
  rows: Table,
  key: readonly Column[],
  label: string,
  { plainKey = (text) => text, rewrite }: Partial<ExistingFile> = {},
): Promise<Merged> {
  const incoming = await staging.stage(rows);
  const { all, fitted } = await joined(staging, before, incoming, !!rewrite);
  const { columns, scalar } = all;
  const indexOf = (name: string): number => columns.findIndex((column) => column.name === name);
  const numbered = staging.tableName();
  const keys = key.map(
    (column, at) =>
      `${comparable(plainKey(quoteName(column.name), column), columns[indexOf(column.name)]!, column.type)} as k${at}`,
  );
  const values = columns.map(({ name }, index) => `${quoteName(name)} as c${index}`);
  await staging.run(
    `create table ${numbered} as select row_number() over () as n, ${[...keys, ...values]} from (${all.sql})`,
  );

  for (const [at, { name }] of key.entries()) {
    const [[row] = []] = await staging.texts(
      `select (min(n) - ${before.count})::VARCHAR from ${numbered} where n > ${before.count} and k${at} is null`,
    );
    if (row)
      throw unmergeable(label, `row ${row} has no value in the key "${name}"`, { row: Number(row), column: name });
  }

  const keyList = key.map((_, at) => `k${at}`);
  for (const { name, type } of key) {
    const index = indexOf(name);
    if (!["VARCHAR", "JSON"].includes(columns[index]!.type)) continue;
    if (!["decimal", "float"].includes(typeInfo(type).kind)) continue;
    const text = textOf(`c${index}`, columns[index]!.type);
    const spelled = (pick: string): string => `${pick}(${text}) filter (n <= ${before.count})`;
    const [matches] = await staging.texts(`select ${spelled("min")}, ${spelled("max")} from ${numbered}
      group by ${keyList} having max(n) > ${before.count} and ${spelled("min")} <> ${spelled("max")} limit 1`);
    if (!matches) continue;
    const why = `one number in the key "${name}" matches both "${matches[0]}" and "${matches[1]}"`;
    const hint = 'Give the key as text: declare it as "text" in the `schema` of the read.';
    throw unmergeable(label, why, { column: name, hint });
  }

  const given = new Set(incoming.columns.map(({ name }) => name));
  const changing = [...columns.keys()].filter(
    (index) => given.has(columns[index]!.name) && !key.some(({ name }) => indexOf(name) === index),
  );
  const olds = `(select * from ${numbered} where n <= ${before.count}) as o`;
  const latest = staging.tableName();
  const distinct = await staging.run(`create table ${latest} as
    select * from ${numbered} where n in (select max(n) from ${numbered} where n > ${before.count} group by ${keyList})`);
  const named = (value: (index: number) => string): string => aliased([...columns.keys()].map(value), columns);
  // JSON is compared as text, in which a number may have zeros at its end.
  const compared = (side: string, index: number): string =>
    columns[index]!.type === "JSON"
      ? String.raw`regexp_replace(${side}.c${index}, '^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$', '\1\2')`
      : `${side}.c${index}`;
  const isChanged = (index: number): string => `${compared("o", index)} is distinct from ${compared("l", index)}`;
  const differs = changing.map(isChanged).join(" or ") || "false";
  const current = (index: number): string =>
    changing.includes(index) ? `case when l.n is null then o.c${index} else l.c${index} end` : `o.c${index}`;
  const kept = `from ${olds} left join ${latest} as l using (${keyList})`;
  const fresh = `from ${latest} as l anti join ${olds} using (${keyList})`;
  const changed = `${kept} where l.n is not null and (${differs})`;
  const [counted] = await staging.texts(
    `select (select count(*) ${fresh})::VARCHAR, (select count(*) ${changed})::VARCHAR`,
  );
  const [inserted, updated] = counted!.map(Number) as [number, number];
  const both = `select o.n, ${columns.map((_, index) => `${current(index)} as c${index}`)} ${kept}
    union all select n, ${columns.map((_, index) => `c${index}`)} ${fresh}`;
  const differing = changing.map(
    (index) => `case when ${isChanged(index)} then ${quoteText(columns[index]!.name)} end`,
  );
  const places = `select l.n - ${before.count} as kirke_source, o.n as kirke_row,
    list_filter([${differing}]::VARCHAR[], lambda name: name is not null) as kirke_changed
    from ${latest} as l left join ${olds} using (${keyList})`;
  const sql = `select ${named((index) => `c${index}`)} from (${both}) as merged order by merged.n`;
  return {
    incoming: fitted,
    placement: { key: key.map(({ name }) => name), inserted, place: placing(places) },
    table: { columns, scalar, sql },
    counts: { rows: incoming.count, inserted, updated, duplicates: incoming.count - distinct },
    changes: {
      inserted: { columns, sql: `select ${named((index) => `l.c${index}`)} ${fresh} order by l.n` },
      updated: { columns, sql: `select ${named(current)} ${changed} order by o.n` },
    },
  };
}
