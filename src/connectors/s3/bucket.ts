import { createWriteStream } from "node:fs";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { GetObjectOutput, Grant, Tag } from "@aws-sdk/client-s3";
import { retry } from "../../common/retry.ts";
import { isMissing, s3Client, s3Error, withReader } from "./client.ts";
import { type UploadOptions, upload } from "./upload.ts";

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

  #at(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.name, Key: key };
  }

  /** The objects whose keys start with `prefix`, in order. `shallow` leaves out those past a further slash. */
  async *list(prefix: string, { shallow = false, pageSize = 1000 } = {}): AsyncGenerator<StoredObject> {
    const input = { Bucket: this.name, Prefix: prefix, Delimiter: shallow ? "/" : undefined, MaxKeys: pageSize };
    let ContinuationToken: string | undefined;
    do {
      const request = { ...input, ContinuationToken };
      const page = await this.#attempt("list", prefix, () =>
        withReader((s3) => s3.listObjectsV2(request, this.#abort)),
      );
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
        const found = await withReader((s3) => s3.headObject(this.#at(key), this.#abort));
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
      const found = await withReader((s3) => s3.getObject(this.#at(key), this.#abort));
      const signal = this.#abort.abortSignal;
      await pipeline(found.Body as Readable, createWriteStream(path), { signal }).catch((cause) => {
        throw cause.code === "ECONNRESET" ? new CutShort("the download was cut short", { cause }) : cause;
      });
      return found;
    };
    // The SDK's own retries end where the body begins.
    const afterError = (error: unknown, attempt: number): 0 | undefined =>
      error instanceof CutShort && attempt < DOWNLOAD_ATTEMPTS ? 0 : undefined;
    return this.#attempt("read", key, () => retry(download, { afterError }));
  }

  async tags(key: string): Promise<Tag[]> {
    const found = this.#attempt("read the tags of", key, () => s3Client().getObjectTagging(this.#at(key), this.#abort));
    return (await found).TagSet ?? [];
  }

  /** What an object's ACL grants to others than its owner. Many stores have no ACLs, and few roles may read one. */
  async grants(key: string): Promise<Grant[]> {
    const acl = s3Client().getObjectAcl(this.#at(key), this.#abort);
    const { Owner, Grants = [] } = (await acl.catch(() => undefined)) ?? {};
    return Grants.filter(({ Grantee }) => Grantee?.URI || (Grantee?.ID && Grantee.ID !== Owner?.ID));
  }

  /** Uploads a file, in parts if it is large. The object appears whole or not at all. */
  put(key: string, path: string, options: UploadOptions = {}): Promise<void> {
    return this.#attempt("write", key, () => upload(this.#at(key), path, { ...options, ...this.#abort }));
  }

  /** Deleting what is not there succeeds. */
  async delete(key: string): Promise<void> {
    await this.#attempt("delete", key, () => s3Client().deleteObject(this.#at(key), this.#abort));
  }
}
