import { createWriteStream } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type S3Client,
  UploadPartCommand,
} from "@aws-sdk/client-s3";
import { inParallel } from "../service/parallel.ts";
import { isMissing, s3Client, s3Error } from "./client.ts";

const PART_BYTES = 16 * 2 ** 20;
const MOST_PARTS = 10_000;
const PARTS_AT_ONCE = 4;
const DOWNLOAD_ATTEMPTS = 3;

export interface StoredObject {
  key: string;
  size: number;
  etag: string;
}

export interface PutOptions {
  contentType?: string;
  metadata?: Record<string, string>;
  /** Fails unless the object still has this ETag or, for null, is still absent. */
  expected?: string | null;
  /** Runs just before the request that makes the object appear. */
  beforeCommit?(): Promise<void>;
  onProgress?(bytes: number, totalBytes: number): void;
}

async function readPart(file: FileHandle, start: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, start);
  if (bytesRead < length) throw new Error("the file shrank during its upload");
  return buffer;
}

/** The objects of one bucket, reached through the standard `AWS_*` settings. Failures are `KirkeError`s. */
export class Bucket {
  readonly name: string;
  readonly #client: S3Client = s3Client();
  readonly #abort: { abortSignal?: AbortSignal };

  constructor(name: string, signal?: AbortSignal) {
    this.name = name;
    this.#abort = { abortSignal: signal };
  }

  async #attempt<T>(verb: string, key: string, action: () => Promise<T>): Promise<T> {
    try {
      return await action();
    } catch (error) {
      this.#abort.abortSignal?.throwIfAborted();
      throw s3Error(`cannot ${verb} s3://${this.name}/${key}`, error);
    }
  }

  /** The objects whose keys start with `prefix`, in order. `shallow` leaves out those past a further slash. */
  async *list(prefix: string, { shallow = false, pageSize = 1000 } = {}): AsyncGenerator<StoredObject> {
    const input = { Bucket: this.name, Prefix: prefix, Delimiter: shallow ? "/" : undefined, MaxKeys: pageSize };
    let ContinuationToken: string | undefined;
    do {
      const command = new ListObjectsV2Command({ ...input, ContinuationToken });
      const page = await this.#attempt("list", prefix, () => this.#client.send(command, this.#abort));
      for (const { Key, Size, ETag } of page.Contents ?? []) yield { key: Key!, size: Size!, etag: ETag! };
      ContinuationToken = page.IsTruncated ? page.NextContinuationToken : undefined;
    } while (ContinuationToken);
  }

  /** Undefined if there is no such object. */
  head(key: string): Promise<(StoredObject & { metadata: Record<string, string> }) | undefined> {
    return this.#attempt("read", key, async () => {
      try {
        const found = await this.#client.send(new HeadObjectCommand({ Bucket: this.name, Key: key }), this.#abort);
        return { key, size: found.ContentLength!, etag: found.ETag!, metadata: found.Metadata ?? {} };
      } catch (error) {
        if (isMissing(error)) return undefined;
        throw error;
      }
    });
  }

  /** Copies a whole object to a file. */
  get(key: string, path: string): Promise<{ etag: string; contentType?: string }> {
    return this.#attempt("read", key, async () => {
      // The SDK's own retries end where the body begins.
      for (let attempt = 1; ; attempt++) {
        const found = await this.#client.send(new GetObjectCommand({ Bucket: this.name, Key: key }), this.#abort);
        try {
          await pipeline(found.Body as Readable, createWriteStream(path), { signal: this.#abort.abortSignal });
          return { etag: found.ETag!, contentType: found.ContentType };
        } catch (cause) {
          if ((cause as NodeJS.ErrnoException).code !== "ECONNRESET") throw cause;
          if (attempt === DOWNLOAD_ATTEMPTS) throw new Error("the download was cut short", { cause });
        }
      }
    });
  }

  /** Uploads a file, in parts if it is large. The object appears whole or not at all. */
  put(key: string, path: string, options: PutOptions = {}): Promise<void> {
    const { contentType, metadata, expected, beforeCommit, onProgress } = options;
    const target = { Bucket: this.name, Key: key };
    const described = { ...target, ContentType: contentType, Metadata: metadata };
    const condition = expected === null ? { IfNoneMatch: "*" } : { IfMatch: expected };
    const client = this.#client;
    return this.#attempt("write", key, async () => {
      await using file = await open(path);
      const { size } = await file.stat();
      if (size <= PART_BYTES) {
        const Body = await readPart(file, 0, size);
        await beforeCommit?.();
        await client.send(new PutObjectCommand({ ...described, ...condition, Body }), this.#abort);
        return;
      }
      const partBytes = Math.max(PART_BYTES, Math.ceil(size / MOST_PARTS));
      const Parts: CompletedPart[] = Array.from({ length: Math.ceil(size / partBytes) }, (_, index) => ({
        PartNumber: index + 1,
      }));
      const { UploadId } = await client.send(new CreateMultipartUploadCommand(described), this.#abort);
      const upload = { ...target, UploadId };
      let sent = 0;
      try {
        await inParallel(Parts, PARTS_AT_ONCE, async (part) => {
          const start = (part.PartNumber! - 1) * partBytes;
          const Body = await readPart(file, start, Math.min(partBytes, size - start));
          part.ETag = (
            await client.send(new UploadPartCommand({ ...upload, PartNumber: part.PartNumber, Body }), this.#abort)
          ).ETag;
          sent += Body.length;
          onProgress?.(sent, size);
        });
        await beforeCommit?.();
        const whole = { ...upload, ...condition, MultipartUpload: { Parts } };
        await client.send(new CompleteMultipartUploadCommand(whole), this.#abort);
      } catch (error) {
        // Parts that are left behind are unseen, but paid for.
        const abortSignal = AbortSignal.timeout(5000);
        await client.send(new AbortMultipartUploadCommand(upload), { abortSignal }).catch(() => {});
        throw error;
      }
    });
  }

  /** Deleting what is not there succeeds. */
  async delete(key: string): Promise<void> {
    const command = new DeleteObjectCommand({ Bucket: this.name, Key: key });
    await this.#attempt("delete", key, () => this.#client.send(command, this.#abort));
  }
}
