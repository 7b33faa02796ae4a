import { statSync } from "node:fs";
import { KirkeError } from "../../common/error.ts";
import { withFailpoints } from "../../common/failpoint.ts";
import type { WriteRequest } from "../../formats/contract.ts";
import { findFormat, writeFile } from "../../formats/formats.ts";
import type { WriteOptions } from "../../graph/io-options.ts";
import type { Connector } from "../connector.ts";
import type { Location } from "../location.ts";
import { DeliveryLog } from "../service/delivery-log.ts";
import { fileFingerprint } from "../service/fingerprint.ts";
import { checkSendOnly, contentTypeOf } from "../service/outgoing.ts";
import { Client } from "./client.ts";
import { writeError } from "./false-success.ts";
import { isIdempotent, methodOf } from "./request.ts";
import { hasPlaceholder, type Send, sendRows } from "./send-rows.ts";

/** Whether the rows go as one file, or as JSON requests. */
function isFile({ label }: Location, { format, batch, wrap, method }: WriteOptions): boolean {
  if (batch !== undefined || wrap !== undefined || hasPlaceholder(label)) return false;
  const found = findFormat({ format, label });
  // `POST /users.json` is how some APIs take a row.
  const takesRow = found?.name === "json" && format === undefined && /^(post|patch)$/i.test(method ?? "");
  return found !== undefined && !takesRow;
}

/** The method of a write. Throws if its options do not go together. */
export function writeMethod(location: Location, options: WriteRequest): string {
  const { label } = location;
  const { mode, format } = options;
  const file = isFile(location, options);
  const method = methodOf(options, file && findFormat({ label }) ? "PUT" : "POST");
  if (!file && format !== undefined && format !== "json") {
    throw new KirkeError("usage", `rows cannot go to ${label} as ${format}: batch, wrap and {column} send JSON`);
  }
  const replaces = file && isIdempotent(method);
  checkSendOnly(replaces ? { ...options, mode: undefined } : options, label);
  if (replaces && (mode === "append" || mode === "merge")) {
    throw new KirkeError("usage", `cannot add rows to ${label}: a ${method} would replace those that it has`, {
      hint: 'If the server adds what it is sent, set method: "POST".',
    });
  }
  return method;
}

const sendFile: Send = async (source, { client, label, method }, options, io) => {
  const path = io.staging.tempPath();
  const whole = { ...options, mode: undefined, incremental: false };
  const { rows, preview } = await writeFile(source, { path, label }, whole, io);
  const type = contentTypeOf(label, options);
  const { size } = statSync(path);
  const statements = [`${method} ${label} with ${size} bytes of ${type}`];
  if (preview) return { target: label, rows, preview: { ...preview, statements } };
  if (rows === 0 && options.incremental) return { target: label, rows };
  const deliveries = new DeliveryLog(io);
  // A PUT is simply made again.
  const request = isIdempotent(method) ? undefined : await fileFingerprint(path, io);
  const send = async (): Promise<void> => {
    if (request && deliveries.alreadySent(request, rows)) return;
    const payload = { type, path, size };
    const reply = await withFailpoints("http.request", () => client.send({ method, url: client.url, payload }));
    const error = writeError(method, reply);
    if (error) throw error;
    if (request) await withFailpoints("http.acknowledge", () => deliveries.acknowledged(request));
  };
  await deliveries.commit(send, () => client.touched);
  return { target: label, rows };
};

export const writeUrl: Connector["write"] = async (source, location, options, io) => {
  const method = writeMethod(location, options);
  const client = new Client(location, "write", options, io);
  const send = isFile(location, options) ? sendFile : sendRows;
  return { written: [await send(source, { client, label: location.label, method }, options, io)] };
};
