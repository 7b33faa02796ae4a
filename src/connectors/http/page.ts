import { writeFileSync } from "node:fs";
import { KirkeError, messageOf } from "../../common/error.ts";
import { parseJson, stringifyJson } from "../../common/json.ts";
import { isWhole } from "../../formats/catalog.ts";
import { quietly } from "../../formats/contract.ts";
import { type FormatEntry, findFormat, formatFor, type LocalFile, readFiles } from "../../formats/formats.ts";
import type { ConnectorContext, ReadRequest } from "../connector.ts";
import { fileFingerprint, fingerprint } from "../service/fingerprint.ts";
import { bytesOf, isEmptyBody } from "./body.ts";
import { valueAt } from "./envelope.ts";
import type { Reply } from "./exchange.ts";
import { isWebPage } from "./false-success.ts";
import { labelOf } from "./request.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** The format of a reply: the option says, or else the URL, the name of the attachment or the Content-Type. */
export function replyFormat({ url, headers }: Reply, label: string, options: ReadRequest): FormatEntry {
  const { format, rows, paging, delimiter } = options;
  const attachment = /filename="?([^";]+)/i.exec(headers["content-disposition"] ?? "")?.[1];
  const found =
    findFormat({ format, label }) ?? findFormat({ label: attachment ?? url.href, mimeType: headers["content-type"] });
  // Servers call anything text or bytes, so an option that only fits another format counts for more.
  const vague = format === undefined && (!found || isWhole(found));
  if (vague && delimiter !== undefined) return findFormat({ format: "csv" })!;
  if (vague && (rows !== undefined || paging)) return findFormat({ format: "json" })!;
  if (vague && !findFormat({ label }) && headers["content-type"]?.includes("html")) {
    throw new KirkeError("data", `${label} gave a web page, not rows`, {
      hint: 'It may ask for a login. If it is data all the same, set format; "text" gives the page itself.',
    });
  }
  return found ?? formatFor(label, options);
}

/** One reply of a read. It is parsed or written to a file only if something asks. */
export class FetchedPage {
  readonly reply: Reply;
  readonly format: FormatEntry;
  readonly #label: string;
  readonly #options: ReadRequest;
  readonly #io: ConnectorContext;
  #file: LocalFile | undefined;
  #parsed: { value: unknown } | undefined;
  #count: Promise<number> | undefined;

  constructor(reply: Reply, format: FormatEntry, options: ReadRequest, io: ConnectorContext) {
    this.reply = reply;
    this.format = format;
    this.#label = labelOf(reply.url);
    this.#options = options;
    this.#io = io;
    if (!["text", "lines", "bytes"].includes(format.name) && isWebPage(reply)) {
      throw new KirkeError("data", `${this.#label} is a web page, not ${format.name}`, {
        hint: "It may ask for a login, or show a file whose raw content has another URL.",
      });
    }
  }

  /** What the formats need to read it. JSON is UTF-8 whatever a server says. */
  get readOptions(): ReadRequest {
    const { name, binary } = this.format;
    const charset = /charset="?([\w-]+)/i.exec(this.reply.headers["content-type"] ?? "")?.[1];
    const isDefault = binary || name.includes("json") || /^(utf-?8|us-ascii|binary)$/i.test(charset ?? "");
    return { ...this.#options, format: name, encoding: this.#options.encoding ?? (isDefault ? undefined : charset) };
  }

  get file(): LocalFile {
    if (this.#file) return this.#file;
    const { body } = this.reply;
    const path = Buffer.isBuffer(body) ? this.#io.staging.tempPath() : body.path;
    if (Buffer.isBuffer(body)) writeFileSync(path, body);
    this.#file = { path, label: this.#label };
    return this.#file;
  }

  /** Undefined in any other format. */
  get json(): unknown {
    if (!this.format.name.endsWith("json") || isEmptyBody(this.reply.body)) return undefined;
    try {
      this.#parsed ??= { value: parseJson(utf8.decode(bytesOf(this.reply.body))) };
    } catch (cause) {
      throw new KirkeError("data", `${this.#label} is not valid JSON: ${messageOf(cause)}`, { cause });
    }
    return this.#parsed.value;
  }

  /** The rows of a JSON page. Undefined in any other format. */
  get rows(): unknown[] | undefined {
    if (isEmptyBody(this.reply.body)) return [];
    if (this.format.name !== "json") return undefined;
    const { json } = this;
    const { rows: path, paging } = this.#options;
    const rows = path ? valueAt(json, path) : json;
    if (Array.isArray(rows)) return rows;
    if (rows === null) return [];
    if (rows !== undefined && (path || typeof paging !== "object")) return [rows];
    const keys = Object.keys(Object(json)).slice(0, 20).join(", ");
    throw new KirkeError("data", `${this.#label} has ${path ? `nothing at ${path}` : "no list of rows"}`, {
      hint: `Set rows to the path of the list. The reply has: ${keys || "no keys"}.`,
    });
  }

  count(): Promise<number> {
    const scanned = async (): Promise<number> => {
      const source = await readFiles([this.file], this.readOptions, quietly(this.#io));
      return (await this.#io.staging.stage(await source.table())).count;
    };
    this.#count ??= this.rows ? Promise.resolve(this.rows.length) : scanned();
    return this.#count;
  }

  /** Stands for the rows, apart from the request ids and clocks that a wrapper may hold. */
  async content(): Promise<string> {
    const { body } = this.reply;
    if (Buffer.isBuffer(body)) return fingerprint(this.#options.rows && this.rows ? stringifyJson(this.rows) : body);
    return fileFingerprint(body.path, this.#io);
  }
}
