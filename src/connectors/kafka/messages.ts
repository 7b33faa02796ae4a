import { KirkeError } from "../../common/error.ts";
import type { WriteRequest } from "../../formats/contract.ts";
import { rawVector, STRING_WIDTH } from "../../staging/bindings.ts";
import { visitBytes } from "../../staging/decode.ts";
import { readRows } from "../../staging/read-rows.ts";
import { recordJson, rowJson } from "../../staging/row-json.ts";
import { type Table, withProof } from "../../staging/table.ts";
import type { ConnectorContext } from "../connector.ts";
import { columnNamed, columnText, refuseRow, sampleOf } from "../service/outgoing.ts";
import type { Producer } from "./producer.ts";
import type { Slice } from "./record-batch.ts";

/** Rows that are encoded and checked, so that nothing about them can stop the sending halfway. */
export interface Messages {
  count: number;
  /** What they are, for a dry run. */
  description: string;
  sample(): Promise<unknown[]>;
  /** Whatever must be done, and can fail, before the first is sent. */
  prepare?(): Promise<void>;
  sendTo(producer: Producer): Promise<void>;
}

export const NO_KEY: Slice = { bytes: Buffer.alloc(0), start: 0, length: -1 };

/** SQL for a message's key: one column's text, or a JSON object of several. */
export function keyOf(table: Table, { key }: WriteRequest): string | undefined {
  const names = [key ?? []].flat();
  if (names.length === 0 || table.columns.length === 0) return undefined;
  if (names.length === 1) return columnText(table, names[0]!, "key");
  return rowJson({ columns: names.map((name) => columnNamed(table, name, "key")) });
}

export const missingKey = ({ key }: WriteRequest): KirkeError =>
  new KirkeError("data", "its key is NULL", { column: String(key) });

export function tooLarge(bytes: number): KirkeError {
  return new KirkeError("data", `its ${bytes} bytes are more than a message may have`, {
    hint: "If the topic takes larger ones, raise maxMessageBytes.",
  });
}

/** The JSON is made once, in DuckDB, and goes from there to the batches as bytes. */
export async function jsonMessages(
  rows: Table,
  room: number,
  options: WriteRequest,
  io: ConnectorContext,
): Promise<Messages> {
  const { staging } = io;
  let keyed = false;
  const staged = await withProof(rows, async (table) => {
    const key = keyOf(table, options);
    keyed = key !== undefined;
    const sql = `select ${recordJson(table)} as value, ${key ?? "null::VARCHAR"} as key from (${table.sql})`;
    return staging.stage({ columns: ["value", "key"].map((name) => ({ name, type: "VARCHAR" })), sql });
  });
  const size = "strlen(value) + coalesce(strlen(key), 0)";
  const unfit = `(${size} > ${room}${keyed ? " or key is null" : ""})`;
  let { sql, count } = staged;
  if (await staging.exists(`(${sql}) where ${unfit}`)) {
    const numbered = `select *, row_number() over () as row from (${sql})`;
    const faults = await staging.select(`select row, value, ${size} as size from (${numbered}) where ${unfit}`);
    for await (const batch of readRows<{ row: number; value: string; size: number }>(staging, faults)) {
      for (const { row, value, size } of batch.rows) {
        await refuseRow(size > room ? tooLarge(size) : missingKey(options), row, value, io);
        count--;
      }
    }
    sql = `select * from (${sql}) where not ${unfit}`;
  }
  return {
    count,
    description: "JSON",
    sample: () => sampleOf(staging, `select value from (${sql})`),
    async sendTo(producer) {
      for await (const chunk of staging.chunks(`select value${keyed ? ", key" : ""} from (${sql})`)) {
        const keys: Slice[] = [];
        if (keyed) {
          visitBytes(rawVector(chunk, 1, STRING_WIDTH), (bytes, start, end) => {
            keys.push({ bytes, start, length: end - start });
          });
        }
        visitBytes(rawVector(chunk, 0, STRING_WIDTH), (bytes, start, end, row) => {
          producer.add(keyed ? keys[row]! : NO_KEY, { bytes, start, length: end - start });
        });
        await producer.ready();
      }
    },
  };
}
