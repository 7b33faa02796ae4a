import { Decimal, exactNumber } from "../common/decimal.ts";
import { KirkeError } from "../common/error.ts";
import { parseJson, stringifyJson } from "../common/json.ts";
import { isIndexKey, keyOrderOf, orderedKeys, placeLateKey } from "../common/key-order.ts";
import {
  addValue,
  describeValue,
  hasHiddenContent,
  NOT_PLAIN_JSON,
  NotData,
  type TypeProfile,
} from "../types/profile.ts";
import { CHUNK_ROWS } from "./bindings.ts";
import { isoTimestamp } from "./iso-time.ts";
import { type RowMaker, rowMaker } from "./read-rows.ts";

export const MOST_COLUMNS = 5000;

/** A nested value as it was when it was returned. */
export class JsonText {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** One key of the rows, with its values in the batch under construction. */
export interface BuiltColumn {
  key: string;
  values: unknown[];
  /** Of its nested values. */
  profile: TypeProfile;
}

/** Rows by column, cut off from the objects that they came in. A hole is a key that its row lacked. */
export interface BuiltBatch {
  count: number;
  /** The number of rows before this batch. */
  start: number;
  /** In the order of `BatchBuilder.columns`. */
  values: unknown[][];
  /** For each row, the index of the input row that it came of, or a negative number. */
  sources: Int32Array;
}

const isRecord = (item: unknown): item is Record<string, unknown> => {
  if (typeof item !== "object" || item === null) return false;
  return item.constructor === Object || !(Array.isArray(item) || item instanceof Decimal || hasHiddenContent(item));
};

/** What an instance such as a URL or an ORM's model says that it stands for. Anything else is given back as it is. */
function plainForm(value: unknown): unknown {
  if (typeof (value as Date | undefined)?.toJSON !== "function") return value;
  const known = value instanceof Date || value instanceof Decimal || value instanceof Uint8Array;
  return known || typeof value !== "object" ? value : (value as Date).toJSON();
}

/** A built value in the form that a table would give back. */
export function storedForm(value: unknown): unknown {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value !== "object" || value === null) return value ?? null;
  if (value instanceof JsonText) return parseJson(value.text);
  if (value instanceof Date) return isoTimestamp(BigInt(value.getTime()) * 1000n, "Z");
  return value instanceof Decimal ? exactNumber(value.digits) : (value as Uint8Array).slice();
}

/** Takes items apart into columns as they come, so that changing an object later changes nothing. */
export class BatchBuilder {
  readonly columns: BuiltColumn[] = [];
  /** The keys, in the order that their columns are to have. */
  readonly order: string[] = [];
  /** The columns of the rows that the items come of. One that comes late goes where its item has it, and not last. */
  inherited: ReadonlySet<string> = new Set();
  /** Whether the items are not objects. The first item decides. */
  scalar: boolean | undefined;
  /** Whether some integer key came in an object that did not say where it belongs. */
  unordered = false;
  /** The rows in the batch under construction. */
  count = 0;
  #start: number;
  #sources = new Int32Array(CHUNK_ROWS);
  readonly #byKey = new Map<string, BuiltColumn>();
  /** The columns in the order of the last row's keys, which the next row's nearly always share. */
  readonly #expected: BuiltColumn[] = [];
  #maker: { indexes: number[]; make: RowMaker } | undefined;

  /** `start` is the number of rows that came before this builder's, for the row numbers in errors. */
  constructor(start = 0) {
    this.#start = start;
  }

  get total(): number {
    return this.#start + this.count;
  }

  add(given: unknown, source = -1): void {
    const item = plainForm(given);
    const row = this.count;
    this.scalar ??= !isRecord(item);
    if (this.scalar) {
      const column = this.#column("value");
      column.values[row] = typeof item === "object" && item !== null ? this.#capture(item, column) : item;
    } else if (isRecord(item)) {
      const expected = this.#expected;
      let position = 0;
      for (const key in item) {
        let column = expected[position];
        if (column === undefined || column.key !== key)
          column = expected[position] = this.#byKey.get(key) ?? this.#newKey(key, item);
        position++;
        const value = item[key];
        column.values[row] = typeof value === "object" && value !== null ? this.#capture(value, column) : value;
      }
    } else {
      const found = item === null || item === undefined ? String(item) : describeValue(item);
      throw new KirkeError("data", `row ${this.total + 1} is ${found}, but the rows before it are objects`, {
        row: this.total + 1,
        hint: "Return `skip` to drop an item.",
      });
    }
    this.#sources[row] = source;
    this.count++;
  }

  #newKey(key: string, item: object): BuiltColumn {
    const order = keyOrderOf(item);
    if (order) for (const name of orderedKeys(item)) this.#column(name);
    else this.unordered ||= isIndexKey(key);
    const column = this.#column(key);
    if (this.inherited.has(key) && !isIndexKey(key)) placeLateKey(this.order, key, Object.keys(item));
    return column;
  }

  #column(key: string): BuiltColumn {
    let column = this.#byKey.get(key);
    if (!column) {
      if (this.columns.length === MOST_COLUMNS) {
        throw new KirkeError("data", `the rows have more than ${MOST_COLUMNS} different keys`, {
          hint: "If the keys are data, put them in a nested object or make a row of each.",
        });
      }
      column = { key, values: [], profile: { kinds: 0 } };
      this.#byKey.set(key, column);
      this.columns.push(column);
      this.order.push(key);
    }
    return column;
  }

  #capture(given: object, { key, profile }: BuiltColumn): unknown {
    const value = plainForm(given);
    if (typeof value !== "object" || value === null || value instanceof Decimal) return value;
    if (value instanceof Uint8Array) return new Uint8Array(value);
    if (value instanceof Date && !Number.isNaN(value.getTime())) return new Date(value);
    try {
      return new JsonText(addValue(profile, value) & NOT_PLAIN_JSON ? stringifyJson(value) : JSON.stringify(value));
    } catch (error) {
      throw error instanceof NotData ? notData(error.message, this.total + 1, key) : error;
    }
  }

  /** Ends the batch under construction. */
  take(): BuiltBatch {
    const { count } = this;
    const values = this.columns.map((column) => {
      const taken = column.values;
      taken.length = count;
      column.values = new Array(count === CHUNK_ROWS ? count : 0);
      return taken;
    });
    const batch = { count, start: this.#start, values, sources: this.#sources };
    this.#sources = new Int32Array(CHUNK_ROWS);
    this.#start += count;
    this.count = 0;
    return batch;
  }

  /** New objects for a batch's rows, as a table would give them back. */
  rowsOf({ values, count }: BuiltBatch): unknown[] {
    if (this.#maker?.indexes.length !== values.length) {
      const indexes = new Map(this.columns.slice(0, values.length).map(({ key }, index) => [key, index]));
      const keys = this.order.filter((key) => indexes.has(key));
      this.#maker = { indexes: keys.map((key) => indexes.get(key)!), make: rowMaker(keys, this.scalar, false) };
    }
    const { indexes, make } = this.#maker;
    return make(
      indexes.map((index) => storedForms(values[index]!)),
      count,
    );
  }
}

function storedForms(values: unknown[]): unknown[] {
  for (let row = 0; row < values.length; row++) {
    const value = values[row];
    const plain =
      typeof value === "string" || typeof value === "number" || typeof value === "boolean" || value === null;
    if (!plain) return Array.from(values, storedForm);
  }
  return values;
}

export function notData(found: string, row: number, column: string): KirkeError {
  return new KirkeError("data", `row ${row}, column "${column}" holds ${found}, which a table cannot store`, {
    row,
    column,
    hint: found.endsWith("Promise")
      ? "Is an `await` missing?"
      : "Use text, numbers, booleans, dates, bytes, arrays and plain objects.",
  });
}
