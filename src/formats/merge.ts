import { KirkeError } from "../common/error.ts";
import type { Counts } from "../graph/io-options.ts";
import { quoteName, quoteText } from "../staging/quote.ts";
import type { Staging } from "../staging/staging.ts";
import { type Column, metadataOf, type StagedTable, selectList, storedColumns, type Table } from "../staging/table.ts";
import { textOf } from "../staging/text.ts";
import { unionByName } from "../staging/union.ts";
import { convert } from "../types/convert.ts";
import { typeInfo, valueKind } from "../types/logical.ts";
import type { ExistingFile, FormatContext, Preview } from "./contract.ts";

/** Where the new rows of a merge go. */
export interface Placement {
  key: readonly string[];
  /** The number of rows that match none of the file's. */
  inserted: number;
  /**
   * Takes a table that has a row for each new row, and gives those that count, in the file's order. Two more columns
   * follow its own: the number of the file's row that it updates, or else NULL, and the names of the columns that differ.
   */
  place(table: Table): Table;
}

/** The rows that a merge changed, in a file that finds that out itself. */
export class Updates {
  count = 0;
  readonly samples: unknown[] = [];

  add(row: () => unknown): void {
    if (this.count++ < SAMPLE_ROWS) this.samples.push(row());
  }
}

export const SAMPLE_ROWS = 5;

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

/** An append, as a merge in which no row matches. */
export function appending(
  patch: NonNullable<ExistingFile["patch"]>,
  io: FormatContext,
): NonNullable<ExistingFile["append"]> {
  return async (table, path) => {
    const rows = await io.staging.stage(table);
    const place: Placement["place"] = ({ columns, sql }) => ({
      columns: [...columns, ...PLACE_COLUMNS],
      sql: `select *, null::BIGINT as kirke_row, []::VARCHAR[] as kirke_changed from (${sql})`,
    });
    await patch(rows, { key: [], inserted: rows.count, place }, new Updates(), path);
    return rows.count;
  };
}

export interface Merged {
  table: Table;
  /** The new rows, in the file's types where they fit those. */
  incoming: Table;
  placement: Placement;
  counts: Counts;
  /** Queries for the rows that change. */
  changes: Partial<Record<keyof Preview["samples"], string>>;
}

/** The rows with each column in the type that the file has for it, where all of its values fit that exactly. */
async function conformed(staging: Staging, incoming: StagedTable, like: readonly Column[]): Promise<Table> {
  const known = new Map(like.map((column) => [column.name, column]));
  const columns: Column[] = [];
  const values: string[] = [];
  for (const column of incoming.columns) {
    const target = known.get(column.name) ?? column;
    const { value, exact } = convert(
      quoteName(column.name),
      column.type,
      target.type,
      target.type === "JSON" ? "same" : "target",
    );
    const fits =
      (target.type !== "VARCHAR" || valueKind(column.type) === "string") &&
      (!exact || !(await staging.exists(`(${incoming.sql}) where not ${exact}`)));
    columns.push(fits ? target : column);
    values.push(`${fits ? value : quoteName(column.name)} as ${quoteName(column.name)}`);
  }
  const { count, scalar } = incoming;
  return { columns, count, scalar, sql: `select ${values.join(", ") || selectList([])} from (${incoming.sql})` };
}

/** A file's rows and then the new ones. A column takes a wider type only if the new values need it. */
export async function appended(staging: Staging, old: Table, incoming: Table): Promise<StagedTable> {
  const before = await staging.stage(old);
  return unionByName(staging, [before, await conformed(staging, await staging.stage(incoming), before.columns)]);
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
  old: Table,
  rows: Table,
  key: readonly Column[],
  label: string,
  plainKey: (text: string, key: Column) => string = (text) => text,
): Promise<Merged> {
  const [before, incoming] = [await staging.stage(old), await staging.stage(rows)];
  const fitted = await conformed(staging, incoming, before.columns);
  const all = await unionByName(staging, [before, fitted]);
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
      throw new KirkeError("data", `cannot merge into ${label}: row ${row} has no value in the key "${name}"`, {
        row: Number(row),
        column: name,
      });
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
    if (matches)
      throw new KirkeError(
        "data",
        `cannot merge into ${label}: one number in the key "${name}" matches both "${matches[0]}" and "${matches[1]}"`,
        { column: name, hint: 'Give the key as text: declare it as "text" in the `schema` of the read.' },
      );
  }

  const given = new Set(incoming.columns.map(({ name }) => name));
  const changing = [...columns.keys()].filter(
    (index) => given.has(columns[index]!.name) && !key.some(({ name }) => indexOf(name) === index),
  );
  const olds = `(select * from ${numbered} where n <= ${before.count}) as o`;
  const latest = staging.tableName();
  const distinct = await staging.run(`create table ${latest} as
    select * from ${numbered} where n in (select max(n) from ${numbered} where n > ${before.count} group by ${keyList})`);
  const named = (value: (index: number) => string): string =>
    columns.map(({ name }, index) => `${value(index)} as ${quoteName(name)}`).join(", ");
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
  const [[inserted, updated] = []] = await staging.texts(
    `select (select count(*) ${fresh})::VARCHAR, (select count(*) ${changed})::VARCHAR`,
  );
  const both = `select o.n, ${columns.map((_, index) => `${current(index)} as c${index}`)} ${kept}
    union all select n, ${columns.map((_, index) => `c${index}`)} ${fresh}`;
  const differing = changing.map(
    (index) => `case when ${isChanged(index)} then ${quoteText(columns[index]!.name)} end`,
  );
  const places = `select l.n - ${before.count} as kirke_source, o.n as kirke_row,
    list_filter([${differing}]::VARCHAR[], lambda name: name is not null) as kirke_changed
    from ${latest} as l left join ${olds} using (${keyList})`;
  return {
    incoming: fitted,
    placement: { key: key.map(({ name }) => name), inserted: Number(inserted), place: placing(places) },
    table: {
      columns,
      scalar,
      sql: `select ${named((index) => `c${index}`)} from (${both}) as merged order by merged.n`,
    },
    counts: {
      rows: incoming.count,
      inserted: Number(inserted),
      updated: Number(updated),
      duplicates: incoming.count - distinct,
    },
    changes: {
      inserted: `select ${named((index) => `l.c${index}`)} ${fresh} order by l.n`,
      updated: `select ${named(current)} ${changed} order by o.n`,
    },
  };
}
