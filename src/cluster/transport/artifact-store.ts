import { randomUUID } from "node:crypto";
import { serialize } from "node:v8";
import { secretsOf } from "../../common/secrets.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import type { Result } from "../../runtime/result.ts";
import { decodeValue, encodeValue } from "../../runtime/resume/stored-value.ts";
import { canUnseal, saveSealed, secretsInTable, unsealTable } from "../../runtime/secrets/sealed-table.ts";
import type { Database } from "../../staging/database.ts";
import { Staging } from "../../staging/staging.ts";
import { metadataOf, type StagedTable } from "../../staging/table.ts";
import { savedTable } from "../../staging/table-file.ts";
import type { KeptTable } from "../../state/checkpoints.ts";
import type { ObjectStore } from "./object-store.ts";
import type { PackedResult, Payload } from "./protocol.ts";

/** Gives what `make` gave for this key before. A failure is not kept. */
function cached<K, V>(cache: Map<K, Promise<V>>, key: K, make: () => Promise<V>): Promise<V> {
  if (!cache.has(key)) {
    const made = make();
    cache.set(key, made);
    made.catch(() => cache.delete(key));
  }
  return cache.get(key)!;
}

/** Moves one run's results between this process and the store. A table travels once. */
export class ArtifactStore {
  readonly #store: ObjectStore;
  readonly #folder: string;
  readonly #staging: Staging;
  /** The tables that lie in the store already, by their SQL. */
  readonly #tables = new Map<string, Promise<Pick<KeptTable, "file" | "markers">>>();
  readonly #files = new Map<string, Promise<string>>();

  constructor(store: ObjectStore, folder: string, database: Database) {
    this.#store = store;
    this.#folder = folder;
    this.#staging = new Staging(database);
  }

  #newKey(extension: string): string {
    return `${this.#folder}/${randomUUID()}${extension}`;
  }

  async putFile(path: string, extension: string): Promise<string> {
    const key = this.#newKey(extension);
    await this.#store.put(key, path);
    return key;
  }

  /** The path of a local copy, which must not be changed. */
  getFile(key: string): Promise<string> {
    return cached(this.#files, key, async () => {
      const path = this.#staging.tempPath();
      await this.#store.get(key, path);
      return path;
    });
  }

  async #payloadOf(bytes: Buffer, inline: boolean): Promise<Payload> {
    if (inline) return { inline: bytes.toString("base64") };
    const key = this.#newKey(".value");
    await this.#store.write(key, bytes);
    return { key };
  }

  /** Packs Kirke's own bookkeeping. Only what holds none of the user's data may go `inline`. */
  wrap(value: unknown, inline = false): Promise<Payload> {
    return this.#payloadOf(serialize(value), inline);
  }

  async unwrap<T>(payload: Payload): Promise<T> {
    const bytes = "key" in payload ? await this.#store.read(payload.key) : Buffer.from(payload.inline, "base64");
    return decodeValue(bytes) as T;
  }

  async putTable(table: StagedTable): Promise<KeptTable> {
    const { columns, count, sql } = table;
    const stored = await cached(this.#tables, JSON.stringify([sql, columns]), async () => {
      const staging = this.#staging.child();
      const path = staging.tempPath(".parquet");
      const { markers } = await saveSealed(staging, table, secretsOf("declared"), path);
      return { markers, file: await this.putFile(path, ".parquet").finally(() => staging.dispose()) };
    });
    return { ...metadataOf(table), count, ...stored };
  }

  async getTable({ file, markers, ...outline }: KeptTable): Promise<StagedTable> {
    if (!canUnseal(markers)) {
      throw new ExecutorError("usage", "rows hold a secret that only the process which made them knows", {
        hint: "Leave tokens out of the rows of an each or an effect, and give a secret param to every process.",
      });
    }
    const saved = savedTable(outline, await this.getFile(file));
    const table = markers ? await unsealTable(this.#staging, saved, markers) : saved;
    const { sql, columns } = table;
    this.#tables.set(JSON.stringify([sql, columns]), Promise.resolve({ file, markers }));
    return table;
  }

  async holdsSecret(table: StagedTable): Promise<boolean> {
    return (await secretsInTable(this.#staging, table, secretsOf("declared"))).length > 0;
  }

  /** Undefined for a result that cannot travel. A lone number or flag, or a write's counts, needs no object. */
  async pack(result: Result, inline = result.written !== undefined): Promise<PackedResult | undefined> {
    const { incremental } = result;
    if (result.kind === "skipped") return { kind: "skipped" };
    if (result.kind === "table") return { kind: "table", table: await this.putTable(result.table), incremental };
    if (result.kind === "lazy" || result.secret) return undefined;
    const { value, like } = result;
    const plain = value === null || ["number", "boolean", "undefined"].includes(typeof value);
    const bytes = encodeValue(value);
    return bytes && { kind: "value", value: await this.#payloadOf(bytes, inline || plain), like, incremental };
  }

  async unpack(packed: PackedResult): Promise<Result> {
    if (packed.kind === "skipped") return packed;
    if (packed.kind === "table") return { ...packed, table: await this.getTable(packed.table) };
    return { ...packed, value: await this.unwrap(packed.value) };
  }
}
