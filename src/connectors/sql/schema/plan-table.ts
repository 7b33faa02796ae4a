import { KirkeError } from "../../../common/error.ts";
import type { Column } from "../../../staging/table.ts";
import { isNumeric, typeInfo } from "../../../types/logical.ts";
import type { Session } from "../engines/session.ts";
import {
  type ColumnDef,
  type Extra,
  type ForeignKey,
  type Index,
  type Input,
  type NativeType,
  primaryKeyOf,
  sameColumns,
  type TableDef,
  type TableName,
} from "./model.ts";
import { named } from "./names.ts";

/** How a new table's column gave way to values that it could not hold: first its source's type, then the usual one. */
export interface Loosened {
  type: 0 | 1 | 2;
  nullable?: boolean;
}

export interface Brief {
  table: TableName;
  input: Input;
  columns: readonly Column[];
  key?: readonly string[];
  wholeDatabase: boolean;
  /** The table's own foreign keys, and the types of the columns that they refer to, where those are known. */
  foreignKeys: readonly ForeignKey[];
  parentTypes: ReadonlyMap<string, NativeType>;
  loosened: ReadonlyMap<string, Loosened>;
}

/** A new table: `def.columns` matches the rows' columns one for one, and `lost` is what its source had besides. */
export interface Design {
  def: TableDef;
  lost: string[];
  /** What the table had to give up for the width of its rows. */
  notice?: string;
  /** The source's own CREATE TABLE, where it can be used as it is. */
  create?: string;
}

/** Whether a literal default means the same in a column of this type, and so cannot make CREATE TABLE fail. */
function suits({ value, clock }: NonNullable<ColumnDef["default"]>, { holds, numeral, length }: NativeType): boolean {
  const { kind } = typeInfo(holds);
  if (clock) return kind === "timestamp" || (kind === "date" && clock === "today");
  if (value === undefined) return false;
  if (isNumeric(holds) || numeral) return (kind === "integer" ? /^-?\d+$/ : /^-?\d+(\.\d+)?$/).test(value);
  if (kind === "boolean") return /^([01tf]|true|false)$/i.test(value);
  if (kind === "date" || kind === "timestamp") return /^[1-9]\d{3}-(?!00)\d\d-(?!00)\d\d( [\d:.]+)?$/.test(value);
  if (kind === "time") return /^([01]\d|2[0-3]):[\d:.]+$/.test(value);
  if (kind === "json") return /^(\{\}|\[\])$/.test(value);
  return (kind === "text" || kind === "uuid") && value.length <= (length ?? value.length);
}

/** What a MySQL type says of its values, and the new type does not. A `_bin` collation says only to compare exactly. */
function lostRules({ type: from, collation }: NativeType, to: NativeType, about: string): string[] {
  const ending = (name = ""): string => name.replace(/^utf8(mb3)?_/, "");
  const collated = collation && !collation.endsWith("_bin") && ending(collation) !== ending(to.collation);
  return [
    ...(/^(enum|set)\(/.test(from) && to.type !== from ? [`the labels of ${about} (any text is allowed)`] : []),
    ...(collated ? [`the collation ${collation} (text is compared exactly)`] : []),
  ];
}

/** A column whose new type is not its domain takes the domain's NOT NULL and default for its own, and loses its checks. */
function withoutDomain(column: ColumnDef, lost: string[]): ColumnDef {
  const { domain, item } = column.type;
  if (domain?.checked || item?.domain?.checked || item?.domain?.required)
    lost.push(`the checks of the domain ${(domain ? column.type : item!).type}`);
  return { ...column, required: column.required || domain?.required, default: column.default ?? domain?.default };
}

const indexLabel = ({ kind, name, columns }: Index): string =>
  kind === "primary" ? "the primary key" : `index ${name ?? `on ${columns}`}`;

const wordsOf = (text: string): string[] => text.toLowerCase().match(/\w+/g) ?? [];

/** Whether SQL may name a column, however the name is quoted. */
const mayName = (sql: string, { name }: ColumnDef): boolean =>
  wordsOf(name).every((word) => wordsOf(sql).includes(word));

function indexesOf(
  session: Session,
  { input: { like, reshaped }, columns, key, loosened }: Brief,
  lost: string[],
): Index[] {
  // SQLite lets a primary key hold NULLs. A key that the write was given must still have none.
  const holdsNulls = (name: string): boolean =>
    Boolean(loosened.get(name)?.nullable && !reshaped && !key?.includes(name));
  const fitted = (names: readonly string[]): string[] => names.map((name) => session.dialect.fitName(name));
  const indexes = (like?.indexes ?? []).flatMap((index) => {
    if (index.columns.every((name) => named(columns, name))) {
      const present = (names: readonly string[]): string[] => fitted(names.map((name) => named(columns, name)!.name));
      const demoted = index.kind === "primary" && index.columns.some(holdsNulls);
      if (demoted) lost.push("the primary key (it holds NULLs, so it became a unique key)");
      const kind = demoted ? "constraint" : index.kind;
      return [{ ...index, kind, columns: present(index.columns), descending: present(index.descending ?? []) }];
    }
    lost.push(indexLabel(index));
    return [];
  });
  if (key && !indexes.some((index) => index.kind !== "plain" && sameColumns(index.columns, fitted(key)))) {
    indexes.push({ kind: primaryKeyOf({ indexes }) ? "constraint" : "primary", columns: fitted(key), descending: [] });
  }
  return indexes;
}

/** Works out a new table from its rows' columns and, in a copy, from the source's table. */
export function design(session: Session, brief: Brief): Design {
  const { input, columns, loosened } = brief;
  const { like } = input;
  const lost: string[] = [];
  const indexes = indexesOf(session, brief, lost);
  const primary = primaryKeyOf({ indexes }) ?? [];
  const sameEngine = like?.columns[0]?.type.engine === session.engine;
  // An index that comes with its own SQL needs nothing of its columns' types.
  const untouched = sameEngine && !input.reshaped && like.name === brief.table.name;
  const keys = [
    ...indexes.filter(({ kind, sql }) => kind !== "plain" && !(sql && untouched)),
    ...brief.foreignKeys,
  ].map((key) => key.columns);
  const declared = columns.reduce((sum, { origin }) => sum + ((origin as NativeType | undefined)?.length ?? 0), 0);
  const keyWidthOf = (name: string): number | undefined =>
    Math.max(0, ...keys.filter((key) => key.includes(name)).map((key) => key.length)) || undefined;
  const levelOf = ({ name }: Column): number => loosened.get(name)?.type ?? 0;
  const usual = columns.map((column): ColumnDef => {
    const name = session.dialect.fitName(column.name);
    const level = levelOf(column);
    const hints = { roomier: level > 1, keyWidth: keyWidthOf(name), wideRow: declared > 15_000 };
    const own = session.types.typeFor(level > 0 ? { ...column, origin: undefined } : column, hints);
    const parent = level === 0 && !sameEngine ? brief.parentTypes.get(name) : undefined;
    return { name, type: parent && parent.holds !== own.holds ? parent : own };
  });
  const levels = columns.map((column, at) => (keyWidthOf(usual[at]!.name) ? 2 : levelOf(column)));
  const { columns: typed, notice } = session.types.fitRow(brief.table.name, usual, levels);
  const defs = columns.map((column, at): ColumnDef => {
    const { name, type } = typed[at]!;
    const nullable = loosened.get(column.name)?.nullable;
    const original = like?.columns.find((other) => other.name === column.name);
    const native = sameEngine && original?.type.type === type.type;
    const source = original && !native ? withoutDomain(original, lost) : original;
    const def: ColumnDef = {
      name,
      type,
      required: column.required || primary.includes(name) || (source?.required && !nullable),
    };
    if (!source) return def;
    const about = `"${column.name}"`;
    if (source.required && !def.required) lost.push(`NOT NULL on ${about} (it holds NULLs)`);
    // A sequence that the table does not own comes along only in a copy of the whole database.
    const shared = source.identity && source.default && native && brief.wholeDatabase;
    const increment = source.identity?.increment;
    if (shared) def.default = source.default;
    else if (source.identity && session.types.canNumber(def, primary) && (sameEngine || !increment?.startsWith("-"))) {
      const { next, always, options } = source.identity;
      def.identity = sameEngine
        ? { next, increment, always: native && always, options: native ? options : undefined }
        : { next };
      if (increment && (!sameEngine || !session.capabilities.identityIncrements))
        lost.push(`the increment ${increment} of ${about}`);
    } else if (source.identity) lost.push(`the numbering of ${about}`);
    const given = source.identity ? undefined : source.default;
    if (given?.sql && native && (brief.wholeDatabase || !given.sql.includes("nextval(")))
      def.default = { sql: given.sql };
    else if (given && suits(given, type) && session.dialect.defaultSql({ ...def, default: given }))
      def.default = { ...given, sql: undefined };
    else if (given) lost.push(`the default of ${about}`);
    if (source.generated?.sql && native && !input.reshaped) def.generated = source.generated;
    else if (source.generated) lost.push(`the formula of ${about} (its values are stored)`);
    for (const { sql, what } of source.clauses ?? []) {
      if (sql && native) def.clauses = [...(def.clauses ?? []), { sql, what }];
      else if (what) lost.push(`${what} on ${about}`);
    }
    if (source.type.engine === "mysql") lost.push(...lostRules(source.type, type, about));
    else if ((source.type.item ?? source.type).members && !native && !type.members)
      lost.push(`the labels of ${about} (any text is allowed)`);
    return def;
  });
  const distinct = new Set(defs.map(({ name }) => name));
  if (distinct.size < defs.length) throw new KirkeError("data", "two columns would have the same name");
  // An extra has a name of its own and may name any column, so it is safe only where the table and those are as they were.
  const intact = sameEngine && like.name === brief.table.name && like.columns.every(({ name }) => named(defs, name));
  const retyped = like?.columns.filter(({ name, type }) => named(defs, name)?.type.type !== type.type) ?? [];
  const whole = intact && retyped.length === 0;
  const holds = ({ sql }: Index | Extra): boolean =>
    intact && sql !== undefined && !retyped.some((column) => mayName(sql.join(""), column));
  const extras = (like?.extras ?? []).filter((extra) => holds(extra) || (sameEngine && extra.anyTable && extra.sql));
  lost.push(...new Set(like?.extras.filter((extra) => !extras.includes(extra)).map(({ what }) => what)));
  for (const index of indexes.filter((index) => !holds(index))) {
    index.sql = undefined;
    if (index.clauses) lost.push(`${index.clauses} of ${indexLabel(index)}`);
  }
  // A table's options name no column, unless they partition it.
  const options = sameEngine && !like.native?.partitions ? { suffix: like.native?.suffix } : undefined;
  const native = whole && like.columns.length === defs.length ? like.native : options;
  if (like?.native?.partitions && !native) lost.push("partitioning (the rows are in one table)");
  const def = { ...brief.table, columns: defs, indexes, extras, native };
  const create =
    input.reshaped || indexes.length !== like?.indexes.length
      ? undefined
      : session.dialect.verbatimSql?.(def, brief.foreignKeys);
  if (!create) return { def, lost, notice };
  // The statement holds all that it says of the columns, formulas and NULLs in a primary key among them.
  def.columns = defs.map((column, at) => ({
    ...column,
    generated: like!.columns[at]!.generated,
    required: like!.columns[at]!.required,
  }));
  return { def, create, lost: like!.extras.filter(({ sql, declared }) => !sql && !declared).map(({ what }) => what) };
}
