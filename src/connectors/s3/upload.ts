import { type FileHandle, open } from "node:fs/promises";
import type { AbortMultipartUploadRequest, CompletedPart, CreateMultipartUploadRequest } from "@aws-sdk/client-s3";
import { withFailpoints } from "../../common/failpoint.ts";
import { inParallel } from "../../common/limit.ts";
import { thresholds } from "../../common/thresholds.ts";
import { s3Client, wasRefused } from "./client.ts";

const PART_BYTES = 16 * 2 ** 20;
const MOST_PARTS = 10_000;
const PARTS_AT_ONCE = 4;

interface Target {
  Bucket: string;
  Key: string;
}

/** What an object has besides its content: its type, metadata, tags, encryption and so on. */
export type ObjectProperties = Omit<CreateMultipartUploadRequest, keyof Target>;

/** How far an upload has come. */
export interface UploadState {
  /** Names the parts, which stay in the bucket until the upload is completed or aborted. */
  uploadId?: string;
  /** The request that makes the object appear has not been sent, or was refused. */
  unsent?: boolean;
}

export interface UploadOptions {
  properties?: ObjectProperties;
  /** Fails unless the object still has this ETag or, for null, is still absent. */
  expected?: string | null;
  /** Runs before each step that a crash could leave half done, and after a refusal. */
  record?(attempt: UploadState): Promise<void>;
  onProgress?(bytes: number, totalBytes: number): void;
  abortSignal?: AbortSignal;
}

async function readPart(file: FileHandle, start: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, start);
  if (bytesRead < length) throw new Error("the file shrank during its upload");
  return buffer;
}

/** Parts that are left behind are unseen, but paid for. An upload that has ended is left as it is. */
export async function abortUpload(upload: AbortMultipartUploadRequest): Promise<void> {
  const abort = (): Promise<unknown> =>
    s3Client().abortMultipartUpload(upload, { abortSignal: AbortSignal.timeout(5000) });
  await withFailpoints("s3.abort", () => abort().catch(() => {}));
}

/** Uploads a file, in parts if it is large. The object appears whole or not at all. */
export async function upload(target: Target, path: string, options: UploadOptions): Promise<void> {
  const { properties, expected, record, onProgress, abortSignal } = options;
  const s3 = s3Client();
  const condition = expected === null ? { IfNoneMatch: "*" } : { IfMatch: expected };
  const commit = async (step: string, attempt: UploadState, send: () => Promise<unknown>): Promise<void> => {
    await record?.(attempt);
    await withFailpoints(step, send).catch(async (error) => {
      if (wasRefused(error)) await record?.({ ...attempt, unsent: true });
      throw error;
    });
  };
  await using file = await open(path);
  const { size } = await file.stat();
  if (size <= thresholds.s3MultipartBytes) {
    const request = { ...target, ...properties, ...condition, Body: await readPart(file, 0, size) };
    return await commit("s3.put", {}, () => s3.putObject(request, { abortSignal }));
  }
  const partBytes = Math.max(PART_BYTES, Math.ceil(size / MOST_PARTS));
  const Parts: CompletedPart[] = Array.from({ length: Math.ceil(size / partBytes) }, (_, index) => ({
    PartNumber: index + 1,
  }));
  // Parts may carry a checksum only if their upload has announced it.
  const checksums = (await s3.config.requestChecksumCalculation()) === "WHEN_SUPPORTED";
  const ChecksumAlgorithm = checksums ? ("CRC32" as const) : undefined;
  const { UploadId } = await withFailpoints("s3.create", () =>
    s3.createMultipartUpload({ ...target, ...properties, ChecksumAlgorithm }, { abortSignal }),
  );
  const started = { ...target, UploadId };
  let sent = 0;
  try {
    await record?.({ uploadId: UploadId, unsent: true });
    await inParallel(Parts, PARTS_AT_ONCE, async (part) => {
      const start = (part.PartNumber! - 1) * partBytes;
      const Body = await readPart(file, start, Math.min(partBytes, size - start));
      const request = { ...started, PartNumber: part.PartNumber, Body, ChecksumAlgorithm };
      const { ETag, ChecksumCRC32 } = await withFailpoints("s3.part", () => s3.uploadPart(request, { abortSignal }));
      Object.assign(part, { ETag, ChecksumCRC32: checksums ? ChecksumCRC32 : undefined });
      sent += Body.length;
      onProgress?.(sent, size);
    });
    const request = { ...started, ...condition, MultipartUpload: { Parts } };
    await commit("s3.complete", { uploadId: UploadId }, () => s3.completeMultipartUpload(request, { abortSignal }));
  } catch (error) {
    await abortUpload(started);
    throw error;
  }
}
