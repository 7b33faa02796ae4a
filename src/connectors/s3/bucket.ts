import { createWriteStream } from "node:fs";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import {
  DeleteObjectCommand,
  GetObjectAclCommand,
  GetObjectCommand,
  type GetObjectOutput,
  GetObjectTaggingCommand,
  type Grant,
  HeadObjectCommand,
  ListObjectsV2Command,
  type Tag,
} from "@aws-sdk/client-s3";
import { retry } from "../../common/retry.ts";
import { isMissing, s3Client, s3Error, withReader } from "./client.ts";
import { abortUpload, type UploadOptions, upload } from "./upload.ts";

const DOWNLOAD_ATTEMPTS = 3;

class CutShort extends Error {}

export interface StoredObject {
  key: string;
  size: number;
  etag: string;
}

export type Metadata = Record<string, string>;

/** The objects of one bucket, reached through the standard `AWS_*` settings. Failures are `KirkeError`s. */
export class Bucket {
  readonly name: string;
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
      const page = await this.#attempt("list", prefix, () => withReader((client) => client.send(command, this.#abort)));
      for (const { Key, Size, ETag } of page.Contents ?? []) yield { key: Key!, size: Size!, etag: ETag! };
      ContinuationToken = page.IsTruncated ? page.NextContinuationToken : undefined;
    } while (ContinuationToken);
  }

  /** Whether any key starts with `prefix`. Throws if the bucket cannot be reached. */
  async hasPrefix(prefix: string): Promise<boolean> {
    return !(await this.list(prefix, { pageSize: 1 }).next()).done;
  }

  /** Undefined if there is no such object. */
  head(key: string): Promise<(StoredObject & { metadata: Metadata }) | undefined> {
    return this.#attempt("read", key, async () => {
      try {
        const command = new HeadObjectCommand({ Bucket: this.name, Key: key });
        const found = await withReader((client) => client.send(command, this.#abort));
        return { key, size: found.ContentLength!, etag: found.ETag!, metadata: found.Metadata ?? {} };
      } catch (error) {
        if (isMissing(error)) return undefined;
        throw error;
      }
    });
  }

  /** Copies a whole object to a file, and gives what the store says of it. */
  get(key: string, path: string): Promise<GetObjectOutput> {
    const download = async (): Promise<GetObjectOutput> => {
      const command = new GetObjectCommand({ Bucket: this.name, Key: key });
      const found = await withReader((client) => client.send(command, this.#abort));
      await pipeline(found.Body as Readable, createWriteStream(path), { signal: this.#abort.abortSignal }).catch(
        (cause) => {
          throw cause.code === "ECONNRESET" ? new CutShort("the download was cut short", { cause }) : cause;
        },
      );
      return found;
    };
    // The SDK's own retries end where the body begins.
    const afterError = (error: unknown, attempt: number): 0 | undefined =>
      error instanceof CutShort && attempt < DOWNLOAD_ATTEMPTS ? 0 : undefined;
    return this.#attempt("read", key, () => retry(download, { afterError }));
  }

  async tags(key: string): Promise<Tag[]> {
    const command = new GetObjectTaggingCommand({ Bucket: this.name, Key: key });
    return (await this.#attempt("read the tags of", key, () => s3Client().send(command, this.#abort))).TagSet ?? [];
  }

  /** What an object's ACL grants to others than its owner. */
  async grants(key: string): Promise<Grant[]> {
    const command = new GetObjectAclCommand({ Bucket: this.name, Key: key });
    const { Owner, Grants = [] } = await this.#attempt("read the ACL of", key, () =>
      s3Client().send(command, this.#abort),
    );
    return Grants.filter(({ Grantee }) => Grantee?.URI || (Grantee?.ID && Grantee.ID !== Owner?.ID));
  }

  /** Uploads a file, in parts if it is large. The object appears whole or not at all. */
  put(key: string, path: string, options: UploadOptions = {}): Promise<void> {
    const target = { Bucket: this.name, Key: key };
    return this.#attempt("write", key, () => upload(s3Client(), target, path, { ...options, ...this.#abort }));
  }

  /** Removes the parts of an upload that was not completed, if the store allows it. */
  abortUpload(key: string, uploadId: string): Promise<void> {
    return abortUpload(s3Client(), { Bucket: this.name, Key: key, UploadId: uploadId });
  }

  /** Deleting what is not there succeeds. */
  async delete(key: string): Promise<void> {
    const command = new DeleteObjectCommand({ Bucket: this.name, Key: key });
    await this.#attempt("delete", key, () => s3Client().send(command, this.#abort));
  }
}
