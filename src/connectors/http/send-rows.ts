import { KirkeError } from "../../common/error.ts";
import { withFailpoints } from "../../common/failpoint.ts";
import { inParallel } from "../../common/limit.ts";
import { counted } from "../../common/wording.ts";
import type { Source, WriteRequest } from "../../formats/contract.ts";
import { readRows } from "../../staging/read-rows.ts";
import { recordJson } from "../../staging/row-json.ts";
import { type Table, withProof } from "../../staging/table.ts";
import type { ConnectorContext, Written } from "../connector.ts";
import { DeliveryLog } from "../service/delivery-log.ts";
import { fingerprint } from "../service/fingerprint.ts";
import { columnText, refuseRow, sampleOf } from "../service/outgoing.ts";
import type { Client } from "./client.ts";
import type { Reply } from "./exchange.ts";
import { writeError } from "./false-success.ts";

/** `{column}`, as it is written and as a URL's path spells it. */
const PLACEHOLDER = /(?:\{|%7B)([^{}"/?&]+?)(?:\}|%7D)/;
/** The statuses that find fault with a row, and not with the caller or the server. */
const rowFaults = [400, 404, 409, 410, 412, 413, 422];

export const hasPlaceholder = (url: string): boolean => PLACEHOLDER.test(url);

type Endpoint = { client: Client; label: string; method: string };
export type Send = (source: Source, to: Endpoint, options: WriteRequest, io: ConnectorContext) => Promise<Written>;

interface Outgoing {
  json: string;
  /** The values for the URL's placeholders. */
  parts: (string | null)[];
}

/** The rows of one request. */
interface Group {
  firstRow: number;
  rows: Outgoing[];
}

/** These would make the URL name another resource, such as the whole collection. */
const isUnfit = (part: string | null): boolean => part === null || /^\.{0,2}$/.test(part);

async function* groupsOf(table: Table, size: number, io: ConnectorContext): AsyncGenerator<Group> {
  let group: Group = { firstRow: 1, rows: [] };
  for await (const { rows } of readRows<Outgoing>(io.staging, table)) {
    for (const row of rows) {
      if (group.rows.push(row) < size) continue;
      yield group;
      group = { firstRow: group.firstRow + size, rows: [] };
    }
  }
  if (group.rows.length > 0) yield group;
}

/** Sends a JSON request for each row or batch, in order unless `concurrency` is set. */
export const sendRows: Send = async (source, { client, label, method }, options, io) => {
  const { batch, wrap, concurrency = 1 } = options;
  const size = batch ?? 1;
  // Text and the names of columns, in turns.
  const template = hasPlaceholder(label) ? client.url.href.split(PLACEHOLDER) : [client.url.href];
  const names = template.filter((_, index) => index % 2 === 1).map(decodeURIComponent);
  if (names.length > 0 && batch !== undefined) {
    throw new KirkeError("usage", `a batch cannot go to ${label}: each row has its own URL`);
  }
  let columns: string[] = [];
  const staged = await withProof(await source.table(), async (table) => {
    columns = table.columns.map(({ name }) => name);
    const parts = table.columns.length > 0 ? names.map((name) => columnText(table, name, "the URL")) : [];
    return io.staging.stage({
      columns: [
        { name: "json", type: "VARCHAR" },
        { name: "parts", type: "VARCHAR[]" },
      ],
      sql: `select ${recordJson(table)} as json, [${parts.join(", ")}]::VARCHAR[] as parts from (${table.sql})`,
    });
  });
  let totalRows = staged.count;
  for await (const { firstRow, rows } of names.length > 0 ? groupsOf(staged, 1, io) : []) {
    const column = names[rows[0]!.parts.findIndex(isUnfit)];
    if (column === undefined) continue;
    await refuseRow(new KirkeError("data", "its URL would be incomplete", { column }), firstRow, rows[0]!.json, io);
    totalRows--;
  }
  if (io.dryRun) {
    const statements = [`${method} ${label}, in ${counted(Math.ceil(totalRows / size), "request")}`];
    const samples = { inserted: await sampleOf(io.staging, `select json from (${staged.sql})`) };
    return { target: label, rows: totalRows, preview: { statements, samples } };
  }

  const deliveries = new DeliveryLog(io);
  let sent = 0;
  const deliver = async ({ firstRow, rows }: Group): Promise<void> => {
    const { json, parts } = rows[0]!;
    if (parts.some(isUnfit)) return;
    const url = new URL(template.map((text, at) => (at % 2 ? encodeURIComponent(parts[at >> 1]!) : text)).join(""));
    const content = batch === undefined ? json : `[${rows.map((row) => row.json).join()}]`;
    const bytes = Buffer.from(wrap === undefined ? content : `{${JSON.stringify(wrap)}:${content}}`);
    const request = fingerprint(bytes);
    if (!deliveries.alreadySent(request, rows.length)) {
      const payload = method === "DELETE" && names.length > 0 ? undefined : { type: "application/json", bytes };
      const isRowFault = (status: number): boolean => io.reject !== undefined && rowFaults.includes(status);
      const send = (): Promise<Reply> => client.send({ method, url, payload }, isRowFault);
      const reply = await withFailpoints("http.request", send).catch((error) => {
        throw error instanceof KirkeError && !io.signal.aborted ? Object.assign(error, { row: firstRow }) : error;
      });
      const error = writeError(method, reply, columns);
      // A batch that is answered with a success may have been taken in part, so its rows cannot all be set aside.
      if (error && (!io.reject || (reply.status < 400 && rows.length > 1)))
        throw Object.assign(error, { row: firstRow });
      if (error)
        return io.reject!(rows.map((row, at) => ({ reason: error.message, item: row.json, line: firstRow + at })));
      await withFailpoints("http.acknowledge", () => deliveries.acknowledged(request));
    }
    sent += rows.length;
    io.progress({ rows: sent, totalRows });
  };
  const sendAll = (): Promise<void> => inParallel(groupsOf(staged, size, io), concurrency, deliver);
  if (totalRows > 0) await deliveries.commit(sendAll, () => client.touched);
  return { target: label, rows: sent };
};
