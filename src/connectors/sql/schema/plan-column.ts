import { isNumeric, typeInfo } from "../../../types/logical.ts";
import type { Session } from "../engines/session.ts";
import type { ColumnDef, Default, NativeType } from "./model.ts";
import type { TableRequest } from "./plan-table.ts";

/** Whether a literal default means the same in a column of this type, and so cannot make CREATE TABLE fail. */
function suits({ value, clock }: Default, { holds, numeral, length }: NativeType): boolean {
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

/** The collations that say only to compare text exactly. */
const EXACT = /_bin$|^"(C|POSIX)"$/;

/** What a source's type says of its values, and the new type does not. */
function lostRules(from: NativeType, to: NativeType, about: string, keyed: boolean): string[] {
  const { collation } = from;
  const ending = (name = ""): string => name.replace(/^utf8(mb3)?_/, "");
  const collated = collation && !EXACT.test(collation) && ending(collation) !== ending(to.collation);
  const labelled = (from.item ?? from).members || /^(set|ENUM)\(/.test(from.type);
  const [room, had] = [to.length ?? to.bytes, from.length ?? from.bytes ?? Infinity];
  const shortened = keyed && room && room < had && /char|text|clob|blob|bytea|binary/i.test(from.type);
  return [
    ...(labelled && to.type !== from.type && !to.members ? [`the labels of ${about} (any text is allowed)`] : []),
    ...(shortened ? [`the length of ${about} (it is in a key, so it became ${to.type})`] : []),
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

/** A new column with all that it can have of its source's: NOT NULL, numbering, default, formula and other clauses. */
export function carryColumn(
  { engine, capabilities, dialect, types }: Session,
  { reshaped, wholeDatabase, widenings }: TableRequest,
  {
    column,
    original,
    primary,
    keyed,
  }: { column: ColumnDef; original: ColumnDef; primary: readonly string[]; keyed: boolean },
  lost: string[],
): ColumnDef {
  const about = `"${original.name}"`;
  const sameEngine = original.type.engine === engine;
  const native = sameEngine && original.type.type === column.type.type;
  const source = native ? original : withoutDomain(original, lost);
  const def = { ...column, required: column.required || (source.required && !widenings.get(source.name)?.nullable) };
  if (source.required && !def.required) lost.push(`NOT NULL on ${about} (it holds NULLs)`);

  const { identity, default: given } = source;
  if (identity) {
    const { next, increment, always, options } = identity;
    // A sequence that the table does not own comes along only in a copy of the whole database.
    if (given && native && wholeDatabase) def.default = given;
    else if (types.canNumber(def, primary) && (sameEngine || !increment?.startsWith("-"))) {
      def.identity = native ? { next, increment, always, options } : sameEngine ? { next, increment } : { next };
      if (increment && (!sameEngine || capabilities.fixedIncrement))
        lost.push(`the increment ${increment} of ${about}`);
    } else lost.push(`the numbering of ${about}`);
  } else if (given?.sql && native && (wholeDatabase || !given.sql.includes("nextval(")))
    def.default = { sql: given.sql };
  else if (given && suits(given, def.type) && dialect.defaultSql({ ...def, default: given }))
    def.default = { ...given, sql: undefined };
  else if (given) lost.push(`the default of ${about}`);

  if (source.generated?.sql && native && !reshaped) def.generated = source.generated;
  else if (source.generated) lost.push(`the formula of ${about} (its values are stored)`);
  for (const { sql, what } of source.clauses ?? []) {
    if (sql && native) def.clauses = [...(def.clauses ?? []), { sql, what }];
    else if (what) lost.push(`${what} on ${about}`);
  }
  lost.push(...lostRules(source.type, def.type, about, keyed));
  return def;
}
