import { setImmediate as turn } from "node:timers/promises";
import { KirkeError } from "../../../../common/error.ts";
import { quoteName } from "../../../../common/quote.ts";
import { type Table, transformed } from "../../../../staging/table.ts";
import { guessType, typeOf } from "../../../../types/infer.ts";
import { isNumeric, TIMESTAMPTZ, typeInfo } from "../../../../types/logical.ts";
import { Kind, type TypeProfile } from "../../../../types/profile.ts";
import { csvField, type SpooledColumn, spool, spooledColumns, spooledTable } from "../../read/spool.ts";
import { fieldText, NAME_ENCODING, refuseRows, strictDecoder, type Unreadable } from "../../read/unreadable.ts";
import type { Blocks, NativeType, RowSelection } from "../../schema/model.ts";
import { namesOf } from "../../schema/names.ts";
import { sqliteDialect as dialect } from "./dialect.ts";
import type { SqliteDriver } from "./driver.ts";
import { sqliteParser } from "./printed.ts";
import { tagged } from "./tagged.ts";
import { affinityOf, declaredType } from "./types.ts";

/** What a column's values turned out to be. */
interface StoredProfile extends TypeProfile {
  longest: number;
  /** Some text has a T where a time would. */
  iso: boolean;
  /** How the declared type is usually spelled, for as long as every value is. */
  usual: RegExp | undefined;
  /** Some text has U+FFFD, which is also what bytes that are not UTF-8 come out as. */
  replaced: boolean;
}

const emptyProfile = (usual?: RegExp): StoredProfile => ({ usual, kinds: 0, longest: 0, iso: false, replaced: false });

const CLOCK = "\\d\\d:\\d\\d:\\d\\d(\\.\\d{1,6})?";
const DAY = "[1-9]\\d{3}-\\d\\d-\\d\\d";
const spellings: Record<string, RegExp> = {
  BOOLEAN: /^[01]$/,
  DATE: new RegExp(`^${DAY}$`),
  TIME: new RegExp(`^${CLOCK}$`),
  TIMESTAMP: new RegExp(`^${DAY}([ T]${CLOCK})?$`),
  [TIMESTAMPTZ]: new RegExp(`^${DAY}[ T]${CLOCK}(Z|[-+]\\d\\d:\\d\\d)$`),
};

/** The spelling of a type that DuckDB's cast either takes exactly or refuses. */
function usualSpelling(type: string): RegExp | undefined {
  const info = typeInfo(type);
  return info.kind === "decimal" ? new RegExp(`^-?(0|[1-9]\\d*)(\\.\\d{0,${info.scale}})?$`) : spellings[type];
}

async function* blocksOf(
  rows: Iterable<unknown[]>,
  seen: readonly StoredProfile[],
  asJson: ReadonlySet<number>,
): Blocks {
  let [text, count] = ["", 0];
  for (const row of rows) {
    for (let at = 0; at < row.length; at++) {
      let value = row[at];
      const column = seen[at]!;
      if (typeof value === "string") {
        column.kinds |= Kind.text;
        if (value.length > column.longest) column.longest = value.length;
        if (value.includes("\uFFFD")) column.replaced = true;
        if (value.charCodeAt(10) === 84) column.iso = true;
        if (asJson.has(at)) value = JSON.stringify(value);
      } else if (value !== null)
        column.kinds |= typeof value === "bigint" ? Kind.number : typeof value === "number" ? Kind.float : Kind.bytes;
      if (column.usual && value !== null && !column.usual.test(String(value))) column.usual = undefined;
      text += csvField(value) + (at === row.length - 1 ? "\n" : ",");
    }
    count++;
    if (text.length < 2 ** 18) continue;
    yield { bytes: Buffer.from(text), rows: count };
    [text, count] = ["", 0];
    await turn();
  }
  if (count > 0) yield { bytes: Buffer.from(text), rows: count };
}

/** The types to try for a column: what its declared type suggests, as far as what it holds allows. */
function spooledColumn(
  name: string,
  declared: NativeType,
  { kinds, longest, iso, usual }: StoredProfile,
): SpooledColumn {
  const { holds, length, type } = declared;
  const origin = { ...declared, length: length && longest <= length ? length : undefined, iso };
  const own = guessType({ kinds });
  const only = (otherwise: string, ...tries: string[]): SpooledColumn => {
    const likely = tries.length === 0 ? otherwise : usual && tries.includes(holds) ? holds : undefined;
    return { name, origin, tries, otherwise, likely, certainty: type === "" ? own.certainty : undefined };
  };
  const decimal = typeInfo(holds).kind === "decimal" ? [holds] : [];
  const exactly = /^(DEC|NUM|MONEY)/i.test(type);
  if (kinds === 0) return only(exactly && holds === "VARCHAR" ? "DECIMAL(38,9)" : holds);
  if (kinds & Kind.bytes) return only("BLOB");
  if (kinds === Kind.number) return only(own.type, ...(holds === "BOOLEAN" ? [holds] : decimal));
  if (kinds === Kind.float && !exactly) return only(own.type);
  // The profile does not say how long the integers are, so a scan finds the type that holds them with the fractions.
  if (!(kinds & Kind.text))
    return only("VARCHAR", ...decimal, ...(exactly ? ["DECIMAL", "DOUBLE"] : ["DOUBLE", "DECIMAL"]));
  if (kinds !== Kind.text)
    return only(affinityOf(type) === "none" ? own.type : "VARCHAR", ...(holds === "JSON" ? [holds] : []));
  if (/^(DECIMAL|DOUBLE)_TEXT/i.test(type)) return only("VARCHAR", holds === "VARCHAR" ? "DECIMAL" : holds);
  if (holds.startsWith("TIMESTAMP")) return only("VARCHAR", "TIMESTAMP", TIMESTAMPTZ);
  if (holds === "DATE") return only("VARCHAR", holds, "TIMESTAMP");
  return isNumeric(holds) || ["VARCHAR", "BOOLEAN", "BLOB"].includes(holds) ? only("VARCHAR") : only("VARCHAR", holds);
}

function queryOf(selection: RowSelection): { sql: string; params: readonly unknown[] } {
  if (!selection.table) return { sql: selection.query, params: selection.params };
  const { table, since } = selection;
  const list = table.columns.map(({ name }) => quoteName(name));
  const type = since?.column.type;
  let from: unknown;
  // A time may be stored with a space or a T, and in any zone, so only its day can be compared as text.
  const day =
    typeof since?.value === "string" && /^\d{4}-\d\d-\d\d/.test(since.value) && Date.parse(since.value.slice(0, 10));
  if (day) from = new Date(day - 86_400_000).toISOString().slice(0, 10);
  else if (type && ["number", "bigint"].includes(typeof since!.value) && affinityOf(type.type) !== "text")
    from = since!.value;
  if (from === undefined) return { sql: dialect.selectSql(table.sql, list), params: [] };
  return { sql: dialect.selectSql(table.sql, list, { column: since!.column, placeholder: "?" }), params: [from] };
}

/** Reads the rows, and types each column by all of its values. */
export async function readSqlite(driver: SqliteDriver, selection: RowSelection): Promise<Table> {
  const { io } = selection;
  const about = selection.table ? `"${selection.table.name}"` : "the query";
  const { sql, params } = queryOf(selection);
  const statement = driver.prepare(sql);
  const declared =
    selection.table?.columns ?? statement.columns().map(({ name, type }) => ({ name, type: declaredType(type ?? "") }));
  if (declared.length === 0)
    throw new KirkeError("usage", "it gives no rows", { hint: "Use execute() for SQL that changes things." });
  const spoolRows = (rows: Iterable<unknown[]>, profiles: StoredProfile[], asJson = new Set<number>()) =>
    spool(selection, blocksOf(rows, profiles, asJson), sqliteParser);
  const seen = declared.map(({ type }) => emptyProfile(usualSpelling(type.holds)));
  let made = await spoolRows(driver.iterate(statement, params), seen);
  const columns = declared.map(({ name, type }, at) => spooledColumn(name, type, seen[at]!));
  const mixed = (at: number): boolean => typeOf(seen[at]!) === "JSON";
  const asBytes = (at: number): boolean => mixed(at) && columns[at]!.otherwise === "BLOB";
  const untyped = (at: number): boolean => columns[at]!.otherwise === "JSON" && columns[at]!.tries!.length === 0;
  const asJson = new Set(columns.keys().filter((at) => mixed(at) && untyped(at)));
  // Any affinity puts integers and reals back as they were.
  const mixesNumbers = (at: number): boolean =>
    seen[at]!.kinds === (Kind.number | Kind.float) && affinityOf(columns[at]!.origin.type) === "none";
  const needsTags = (at: number): unknown => asBytes(at) || asJson.has(at) || (selection.table && mixesNumbers(at));
  const kept = io.sourceText?.spellings ? [...columns.keys()].filter(needsTags) : [];
  for (const at of kept) columns[at]!.origin.tagged = true;
  const doubtful = [...seen.keys()].filter((at) => seen[at]!.replaced && !(seen[at]!.kinds & Kind.bytes));
  if (doubtful.length > 0 && driver.value("pragma encoding") !== "UTF-8") doubtful.length = 0;
  const { encoding } = driver.context.intent;
  const [utf8, given] = [await strictDecoder(), await strictDecoder(encoding)];
  if (kept.length > 0 || asJson.size > 0 || doubtful.length > 0 || columns.some((_, at) => asBytes(at))) {
    const list = columns.map((_, at) => {
      const bytes = `cast(c${at} as blob)`;
      return asBytes(at) ? bytes : doubtful.includes(at) ? `iif(typeof(c${at}) = 'text', ${bytes}, c${at})` : `c${at}`;
    });
    list.push(...kept.map((at) => `c${at}`));
    const again = driver.prepare(`with q(${columns.map((_, at) => `c${at}`)}) as (${sql}\n) select ${list} from q`);
    const refused: Unreadable[] = [];
    const reason = `the text is not ${encoding ? `valid ${encoding}` : "UTF-8"}`;
    const isDecoded = (values: unknown[], index: number): boolean => {
      const [at] = doubtful.filter((at) => {
        if (!(values[at] instanceof Uint8Array)) return false;
        const bytes = Buffer.from(values[at]);
        const text = utf8(bytes) ?? given(bytes);
        values[at] = text ?? bytes.toString();
        return text === undefined;
      });
      if (at !== undefined && (io.reject || refused.length === 0))
        refused.push({
          row: index + 1,
          values: values.slice(0, columns.length).map((value) => fieldText(csvField(value))),
          at,
          reason,
        });
      return at === undefined;
    };
    // Text that is not UTF-8 is right only as its own column has it by now.
    const withTags = (values: unknown[]): unknown[] =>
      values.map((value, at) => {
        const own = kept[at - columns.length];
        return own === undefined ? value : tagged(String(value).includes("\uFFFD") ? values[own] : value);
      });
    const rows = driver.iterate(again, params).filter(isDecoded).map(withTags);
    const unused = list.map(() => emptyProfile());
    made = await spoolRows(rows, unused, asJson);
    await refuseRows(io, spooledColumns(declared, selection.table), refused, NAME_ENCODING);
  }
  const tags = kept.map((at): SpooledColumn => ({ name: `kirke tags ${at}`, origin: declaredType("TEXT") }));
  const spooled = await spooledTable(io, made, [...columns, ...tags]);
  const table = transformed(spooled, ({ columns: all, spellings = [], sql }) => {
    const companions = namesOf(all.slice(columns.length));
    const own = kept.map((at, index) => ({ name: all[at]!.name, companion: companions[index]!, stored: true }));
    return { columns: all.slice(0, columns.length), spellings: [...spellings, ...own], sql };
  });
  for (const [at, { name, type }] of table.columns.entries()) {
    const form = { BLOB: "bytes", VARCHAR: "text" }[type];
    if (mixed(at) && form)
      io.notice(`${about}: "${name}" holds values of several kinds, which are all kept as ${form}, except in SQLite`);
  }
  return table;
}
