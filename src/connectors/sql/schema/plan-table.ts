import { KirkeError } from "../../../common/error.ts";
import type { Column } from "../../../staging/table.ts";
import type { Session } from "../engines/session.ts";
import {
  type ColumnDef,
  type Extra,
  type ForeignKey,
  type Index,
  primaryKeyOf,
  sameColumns,
  type TableDef,
  type TableName,
} from "./model.ts";
import { named, namesOf } from "./names.ts";
import { carryColumn } from "./plan-column.ts";
import type { ColumnMatch } from "./schema-diff.ts";

/** How far a new column gave way to values that it could not hold. Level 1 drops its source's type, and 2 the usual one. */
export interface Widening {
  level: number;
  nullable?: boolean;
}

/** All that a new table is planned from. */
export interface TableRequest {
  name: TableName;
  columns: readonly Column[];
  /** The table that the rows were read from, and whether user code has changed them since. */
  like?: TableDef;
  reshaped?: boolean;
  wholeDatabase: boolean;
  /** The columns that the write names as its key. */
  key: readonly string[];
  /** The table's own foreign keys, each with the table that it refers to if that is there already. */
  foreignKeys: readonly { key: ForeignKey; parent?: TableDef }[];
  widenings: Map<string, Widening>;
}

export interface TablePlan {
  /** Its columns match the rows' one for one. */
  table: TableDef;
  /** What makes the table, less the indexes that are added once it is loaded. */
  statements: string[];
  /** What the source's table has besides. */
  lost: string[];
  /** What the table had to give up for the width of its rows. */
  notice?: string;
}

const indexLabel = ({ kind, name, columns }: Index): string =>
  kind === "primary" ? "the primary key" : `index ${name ?? `on ${columns}`}`;

const wordsOf = (text: string): string[] => text.toLowerCase().match(/\w+/g) ?? [];

/** Whether SQL may name a column, however the name is quoted. */
const mayName = (sql: string, { name }: ColumnDef): boolean =>
  wordsOf(name).every((word) => wordsOf(sql).includes(word));

function indexesOf({ dialect }: Session, request: TableRequest, lost: string[]): Index[] {
  const { like, reshaped, columns, key, widenings } = request;
  // A source may let a primary key hold NULLs. A key that the write was given must still have none.
  const holdsNulls = (name: string): boolean =>
    Boolean(widenings.get(name)?.nullable && !reshaped && !key.includes(name));
  const fitted = (names: readonly string[] = []): string[] =>
    names.map((name) => dialect.fitName(named(columns, name)!.name));
  const indexes = (like?.indexes ?? []).flatMap((index): Index[] => {
    if (!index.columns.every((name) => named(columns, name))) {
      lost.push(indexLabel(index));
      return [];
    }
    const demoted = index.kind === "primary" && index.columns.some(holdsNulls);
    if (demoted) lost.push("the primary key (it holds NULLs, so it became a unique key)");
    const kind = demoted ? "constraint" : index.kind;
    return [{ ...index, kind, columns: fitted(index.columns), descending: fitted(index.descending) }];
  });
  if (key.length > 0 && !indexes.some(({ kind, columns }) => kind !== "plain" && sameColumns(columns, fitted(key))))
    indexes.push({ kind: primaryKeyOf({ indexes }) ? "constraint" : "primary", columns: fitted(key) });
  return indexes;
}

/** Each column's name and type. */
function typesOf(
  { dialect, types }: Session,
  { name, columns, foreignKeys, widenings }: TableRequest,
  indexes: readonly Index[],
  sameEngine: boolean,
): { columns: ColumnDef[]; notice?: string } {
  const keys = [...indexes, ...foreignKeys.map(({ key }) => key)].map((key) => key.columns);
  const keyWidthOf = (name: string): number | undefined =>
    Math.max(0, ...keys.filter((key) => key.includes(name)).map((key) => key.length)) || undefined;
  const wideRow = columns.reduce((sum, column) => sum + (column.origin?.length ?? 0), 0) > 15_000;
  const levels = columns.map((column) => widenings.get(column.name)?.level ?? 0);
  const defs = columns.map((column, at): ColumnDef => {
    const name = dialect.fitName(column.name);
    const hints = { roomier: levels[at]! > 1, keyWidth: keyWidthOf(name), wideRow };
    return { name, type: types.typeFor(levels[at] ? { ...column, origin: undefined } : column, hints) };
  });
  // Between engines, a foreign key's column may come out in another type than the one that it refers to.
  for (const { key, parent } of sameEngine ? [] : foreignKeys) {
    const theirs = key.parent.name === name.name ? defs : (parent?.columns ?? []);
    for (const [place, column] of key.columns.entries()) {
      const [at, type] = [namesOf(defs).indexOf(column), named(theirs, key.parentColumns[place]!)?.type];
      if (type && levels[at] === 0 && type.holds !== defs[at]!.type.holds) defs[at]!.type = type;
    }
  }
  return types.fitRow(
    name.name,
    defs,
    defs.map(({ name }, at) => (keyWidthOf(name) ? 2 : levels[at]!)),
  );
}

/** Works out a new table from its rows' columns and their source's table. It does not reach the database. */
export function planTable(session: Session, request: TableRequest): TablePlan {
  const { name, like, reshaped } = request;
  const lost: string[] = [];
  const indexes = indexesOf(session, request, lost);
  const primary = primaryKeyOf({ indexes }) ?? [];
  const sameEngine = like?.columns[0]?.type.engine === session.engine;
  const sameName = sameEngine && like.name === name.name;
  // An index that comes with its own SQL needs nothing of its columns' types.
  const keys = indexes.filter(({ kind, sql }) => kind !== "plain" && !(sql && sameName && !reshaped));
  const { columns: typed, notice } = typesOf(session, request, keys, sameEngine);
  const columns = request.columns.map(({ name, required }, at) => {
    const column = { ...typed[at]!, required: required || primary.includes(typed[at]!.name) };
    const original = like?.columns.find((other) => other.name === name);
    const keyed = keys.some(({ columns }) => columns.includes(column.name));
    return original ? carryColumn(session, request, { column, original, primary, keyed }, lost) : column;
  });
  if (new Set(namesOf(columns)).size < columns.length)
    throw new KirkeError("data", "two columns would have the same name");

  // An extra has a name of its own and may name any column, so it is safe only where the table and those are as they were.
  const intact = sameName && like.columns.every(({ name }) => named(columns, name));
  const retyped = like?.columns.filter(({ name, type }) => named(columns, name)?.type.type !== type.type) ?? [];
  const holds = ({ sql }: Index | Extra): boolean =>
    intact && sql !== undefined && !retyped.some((column) => mayName(sql.join(""), column));
  const extras = (like?.extras ?? []).filter((extra) => holds(extra) || (sameEngine && extra.anyTable && extra.sql));
  for (const extra of like?.extras ?? []) if (!extras.includes(extra)) lost.push(extra.what);
  for (const index of indexes.filter((index) => !holds(index))) {
    index.sql = undefined;
    if (index.clauses) lost.push(`${index.clauses} of ${indexLabel(index)}`);
  }
  // A table's options name no column, unless they partition it.
  const options = sameEngine && !like.native?.partitions ? { suffix: like.native?.suffix } : undefined;
  const native: TableDef["native"] =
    intact && retyped.length === 0 && like.columns.length === columns.length ? like.native : options;
  if (like?.native?.partitions && !native) lost.push("partitioning (the rows are in one table)");

  const table = { ...name, columns, indexes, extras, native };
  const foreignKeys = request.foreignKeys.map(({ key }) => key);
  const verbatim =
    !reshaped && indexes.length === like?.indexes.length && session.dialect.verbatimSql?.(table, foreignKeys);
  const statements = [verbatim || session.dialect.createSql(table, foreignKeys), ...(native?.partitions ?? [])];
  if (!verbatim) return { table, statements, lost, notice };
  // The source's own statement holds all that it says of the columns, formulas and NULLs in a primary key among them.
  table.columns = columns.map((column, at) => {
    const { generated, required } = like.columns[at]!;
    return { ...column, generated, required };
  });
  return { table, statements, lost: like.extras.flatMap(({ what, sql, declared }) => (sql || declared ? [] : what)) };
}

/** Widens a column that could not hold a value, or a NULL, until its definition changes. False if it never does. */
export function widenColumn(
  session: Session,
  request: TableRequest,
  { column, target }: ColumnMatch,
  isNull: boolean,
): boolean {
  const before = request.widenings.get(column.name) ?? { level: 0 };
  const steps = isNull
    ? [{ nullable: true }]
    : [1, 2].filter((level) => level > before.level).map((level) => ({ level }));
  return steps.some((step) => {
    request.widenings.set(column.name, { ...before, ...step });
    const { type, required } = named(planTable(session, request).table.columns, target.name)!;
    return type.type !== target.type.type || Boolean(required) !== Boolean(target.required);
  });
}
