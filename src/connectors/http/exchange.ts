import { createReadStream } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip, createZstdDecompress } from "node:zlib";
import { onAbort } from "../../common/abort.ts";
import { KirkeError } from "../../common/error.ts";
import { thresholds } from "../../common/thresholds.ts";
import { ABORT_DELAY, type ConnectorContext } from "../connector.ts";
import type { Body } from "./body.ts";
import { isIdempotent, type OriginAccess, type Request } from "./request.ts";

const LONGEST_SILENCE = 120_000;

export interface Reply {
  status: number;
  /** Where it came from, after redirects. */
  url: URL;
  headers: Record<string, string>;
  body: Body;
}

// node:http rather than fetch: a request costs a fraction as much, and a compressed body that is cut short is an error.
const settings = { keepAlive: true, timeout: 4000, proxyEnv: process.env };
const transports = {
  "http:": { request: http.request, agent: new http.Agent(settings) },
  "https:": { request: https.request, agent: new https.Agent(settings) },
};

const decoders = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
  ["zstd", createZstdDecompress],
]);

function decoded(response: IncomingMessage, { method }: Request): Readable {
  const { "content-encoding": encoding = "", "content-length": length } = response.headers;
  const empty = method === "HEAD" || length === "0" || response.statusCode === 204 || response.statusCode === 304;
  const decoder = decoders.get(encoding.toLowerCase());
  if (empty || !decoder) return response;
  return pipeline(response, decoder(), () => {});
}

async function collect(stream: Readable, io: ConnectorContext, totalBytes: number | undefined): Promise<Body> {
  const parts: Buffer[] = [];
  let spill: { path: string; file: FileHandle } | undefined;
  let bytes = 0;
  try {
    for await (const part of stream) {
      parts.push(part);
      bytes += part.length;
      if (bytes <= thresholds.httpMemoryBytes) continue;
      if (!spill) {
        const path = io.staging.tempPath();
        spill = { path, file: await open(path, "w") };
      }
      for (const waiting of parts.splice(0)) await spill.file.appendFile(waiting);
      io.progress({ bytes, totalBytes });
    }
  } finally {
    await spill?.file.close();
  }
  return spill ? { path: spill.path } : Buffer.concat(parts);
}

/** One request and its whole reply, whatever the status. `access` is used only at its own origin. */
export async function exchange(
  request: Request,
  access: OriginAccess,
  timeout: number | undefined,
  io: ConnectorContext,
): Promise<Reply> {
  const { method, url, payload } = request;
  const transport = transports[url.protocol as keyof typeof transports];
  if (!transport) throw new KirkeError("io", `the server pointed to a ${url.protocol} URL, which is not followed`);
  const own = url.origin === access.origin;
  const headers = {
    "user-agent": "kirke",
    accept: "application/json, */*;q=0.8",
    "accept-encoding": "gzip, br",
    ...(payload && { "content-type": payload.type }),
    ...(own && access.headers),
    ...(payload && { "content-length": "bytes" in payload ? payload.bytes.length : payload.size }),
  };
  const tls = own ? access.tls : { ca: access.tls.ca };
  io.signal.throwIfAborted();
  const silence = Math.max(LONGEST_SILENCE, timeout ?? 0);
  const outgoing = transport.request(url, { ...tls, method, headers, agent: transport.agent, timeout: silence });
  let stopped: Error | undefined;
  const stop = (why: string): void => {
    stopped = Object.assign(new Error(why), { code: "ETIMEDOUT" });
    outgoing.destroy(stopped);
  };
  using _stopper = onAbort(io.signal, () => stop("aborted"), isIdempotent(method) ? 0 : ABORT_DELAY);
  const deadline = timeout ? setTimeout(stop, timeout, `no whole reply within ${timeout / 1000}s`) : undefined;
  outgoing.on("timeout", () => stop(`the server was silent for ${silence / 1000}s`));
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.on("response", resolve).on("error", reject);
      if (payload && "path" in payload) pipeline(createReadStream(payload.path), outgoing, () => {});
      else outgoing.end(payload?.bytes);
    });
    const stream = decoded(response, request);
    const total = stream === response ? Number(response.headers["content-length"]) || undefined : undefined;
    const body = await collect(stream, io, total).catch((cause) => {
      if (cause.syscall && cause.syscall !== "read") throw cause;
      throw Object.assign(new Error("the reply was cut short", { cause }), { code: "ECONNRESET" });
    });
    // A body with no stated length ends with its connection, also when it is this side that closed it.
    if (stopped) throw stopped;
    const replied = Object.entries(response.headers).map(([name, value]) => [name, String(value)]);
    return { status: response.statusCode!, url, headers: Object.fromEntries(replied), body };
  } catch (error) {
    throw io.signal.aborted ? io.signal.reason : (stopped ?? error);
  } finally {
    clearTimeout(deadline);
    if (!outgoing.writableFinished) outgoing.destroy();
  }
}
