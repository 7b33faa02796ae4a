import { exactNumber } from "../../common/decimal.ts";
import { KirkeError } from "../../common/error.ts";
import { quoteName, quoteText } from "../../common/quote.ts";
import { type Duration, parseDuration } from "../../common/units.ts";
import type { ReadRequest } from "../../connectors/connector.ts";
import { isoTimestamp } from "../../staging/iso-time.ts";
import { type Column, numbered, ROW_NUMBER, rowsFrom, type StagedTable } from "../../staging/table.ts";
import { isNumeric, TIMESTAMPTZ, typeInfo } from "../../types/logical.ts";
import { textOf } from "../../types/text.ts";
import type { TaskContext } from "../task-context.ts";
import type { StateKey } from "./identity.ts";
import { loadKeys, optionColumn, rememberKeys, stableText } from "./key-set.ts";

type Order = "number" | "time" | "text";

/** What is stored: the greatest value so far, as the source spelled it, and how values compare. */
interface Mark {
  value: string;
  order: Order;
  /** The rank from which rows are remembered by their digests. */
  floor: string;
  /** The value from which the source must be asked, so that it gives every row that may not have been seen. */
  since: string;
}

/**
 * SQL that sorts cursor values. It may see two close values as equal, which only widens the edge: the rows at the edge
 * are told apart by their digests, never by their cursor.
 */
function rank(text: string, order: Order): string {
  if (order === "text") return text;
  return order === "number" ? `try_cast(${text} as DOUBLE)` : `epoch_us(try_cast(${text} as ${TIMESTAMPTZ}))`;
}

export interface Cursor {
  since: ReadRequest["since"];
  /** The rows that are new. The cursor moves once the effects that they feed have committed. */
  newRows(table: StagedTable): Promise<StagedTable>;
}

/** Reads only what earlier runs have not delivered, right on ties and on rows that arrive late. */
export async function openCursor(
  context: TaskContext,
  cursor: string,
  given: Duration | undefined,
  key: StateKey,
): Promise<Cursor> {
  const { run, staging, checkpoint } = context;
  const lookback = given ?? 0;
  const [entry] = await run.state.load(key.scope);
  const mark: Mark | undefined = entry && JSON.parse(entry.value as string);

  async function orderOf({ sql }: StagedTable, { name, type }: Column): Promise<Order> {
    const text = textOf(quoteName(name), type);
    const none = async (failing: string): Promise<boolean> =>
      !(await staging.exists(`(${sql}) where ${text} is not null and ${failing}`));
    const typed = isNumeric(type) ? "number" : ["date", "timestamp"].includes(typeInfo(type).kind) ? "time" : undefined;
    if (typed && (mark?.order ?? typed) === typed) return typed;
    for (const order of mark ? [mark.order] : (["number", "time"] as const)) {
      const spelled = order === "number" ? `regexp_full_match(${text}, '-?(0|[1-9]\\d*)(\\.\\d+)?')` : "true";
      if (await none(`(not ${spelled} or ${rank(text, order)} is null)`)) return order;
    }
    const localDate = `regexp_matches(${text}, '^\\d{1,2}[-/.]\\d{1,2}[-/.]\\d{2,4}|^[A-Z][a-z]{2},? \\d')`;
    if (!mark && (await none(localDate))) return "text";
    const others = mark ? "those of earlier runs" : "each other";
    throw new KirkeError("data", `the cursor "${name}" has values that cannot be put in order with ${others}`, {
      column: name,
      hint: "Use a column of numbers or ISO times, or give it a type with `schema` or `dateFormat`.",
    });
  }

  /** How far the edge reaches below the greatest value, in the unit of `rank`. */
  function reach(order: Order): number {
    if (order === "time") return parseDuration(lookback, "lookback") * 1000;
    if (lookback === 0 || (order === "number" && typeof lookback === "number")) return lookback;
    const values = order === "number" ? "numbers" : "text";
    throw new KirkeError("usage", `lookback cannot be ${JSON.stringify(lookback)} for a cursor of ${values}`, {
      hint: "Give a duration for times, and a number for numbers.",
    });
  }

  function sinceOf(least: string, floor: string, order: Order): string {
    if (reach(order) === 0) return least;
    if (order === "number") return String(Math.floor(Number(floor) - Math.abs(Number(floor)) * Number.EPSILON));
    // A source may compare times as text, so this is a whole second, spelled as its own values are.
    const zone = /Z$|[-+]\d\d:?\d\d$/.test(least.slice(10)) ? "Z" : "";
    const iso = isoTimestamp((BigInt(floor) / 1_000_000n - 1n) * 1_000_000n, zone);
    return least.length <= 10 ? iso.slice(0, 10) : least[10] === " " ? iso.replace("T", " ") : iso;
  }

  async function newRows(table: StagedTable): Promise<StagedTable> {
    if (table.count === 0) return table;
    const column = optionColumn(table.columns, cursor, `the cursor "${cursor}" is not among the columns`);
    const order = await orderOf(table, column);
    const text = textOf(quoteName(column.name), column.type);
    const ranked =
      order === "time" && typeInfo(column.type).kind === "timestamp"
        ? `epoch_us(${quoteName(column.name)})`
        : rank(text, order);
    const floorOf = (value: string): string =>
      `${rank(`cast(${staging.bind(value)} as VARCHAR)`, order)}${order === "text" ? "" : ` - ${reach(order)}`}`;
    const atOrPast = (expression: string, floor: string): string => `coalesce(${expression} >= ${floor}, true)`;
    const seenKey = { ...key, scope: `seen ${key.scope}`, kind: "seen" as const };
    const seen = await loadKeys(context, seenKey);

    // Equal rows are numbered, so that a second copy of a row is new.
    const members = table.columns
      .toSorted((a, b) => (a.name < b.name ? -1 : 1))
      .map((member) => `${quoteText(`${member.name}=`)} || ${stableText(member)}`);
    const digest = `md5(concat_ws(chr(31), ${members.join(", ")}))`;
    const identified = (
      floor: string,
    ): string => `select *, "kirke digest" || row_number() over (partition by "kirke digest" order by ${ROW_NUMBER}) as "kirke id"
      from (select *, ${digest} as "kirke digest" from ${numbered({ sql: `select * from (${table.sql}) where ${atOrPast(ranked, floor)}` })})`;

    // The edge of the last run is where its digests end, whatever `lookback` has become since.
    const earlierFloor =
      mark && rank(`cast(${staging.bind(mark.floor)} as VARCHAR)`, order === "time" ? "number" : order);
    const unseen = seen ? `where "kirke id" not in (select id from (${seen.sql}))` : "";
    const fresh = earlierFloor
      ? await staging.stage(rowsFrom(table, `(${identified(earlierFloor)}) ${unseen} order by ${ROW_NUMBER}`))
      : table;
    if (fresh.count === 0) return fresh;

    const values = `select ${text} as value, ${ranked} as rank from (${table.sql})${mark ? ` union all select value, ${rank("value", order)} from (select cast(${staging.bind(mark.value)} as VARCHAR) as value)` : ""}`;
    const [[value, least] = []] = await staging.texts(
      `select max(value), min(value) from (${values}) where rank = (select max(rank) from (${values}))`,
    );
    let floor = "null";
    if (value && least) {
      floor = earlierFloor ? `greatest(${floorOf(value)}, ${earlierFloor})` : floorOf(value);
      const [[floorText] = []] = await staging.texts(
        `select cast(${order === "time" ? `cast(${floor} as BIGINT)` : floor} as VARCHAR)`,
      );
      const next: Mark = { value, order, floor: floorText!, since: sinceOf(least, floorText!, order) };
      checkpoint.remember({ ...key, value: JSON.stringify(next) });
    } else if (!mark) {
      throw new KirkeError("data", `the cursor "${column.name}" has no value in any row`, { column: column.name });
    }
    const stillAtEdge = seen
      ? ` union select id, value from (${seen.sql}) where ${atOrPast(rank("value", order), floor)}`
      : "";
    const atEdge = `select "kirke id" as id, ${text} as value from (${identified(floor)})${stillAtEdge}`;
    await rememberKeys(context, seenKey, atEdge, false);
    return fresh;
  }

  const since = mark && { column: cursor, value: mark.order === "number" ? exactNumber(mark.since) : mark.since };
  return { since, newRows };
}
