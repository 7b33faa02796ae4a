import { hash } from "node:crypto";
import type { Bucket, Metadata } from "./bucket.ts";
import { abortUpload, type UploadState } from "./upload.ts";

/** The name, in an object's metadata, of the write that made it. */
const LOAD_ID = "kirke-load";
/** The latest writes that built on one another, newest first, each as `base.load`. */
const HISTORY = "kirke-history";
const LONGEST_HISTORY = 32;
/** What S3 allows for the names and values of an object's metadata together. */
const METADATA_BYTES = 2048;

export interface ObjectToken extends UploadState {
  key: string;
  load: string;
  /** The version that the write builds on. S3 accepts only one write over each version. */
  base?: string;
}

/** A short name for the object with this ETag, or for its absence. */
export const etagDigest = (etag: string | undefined): string => (etag ? hash("sha1", etag).slice(0, 10) : "none");

const historyOf = (metadata: Metadata = {}): string[] => metadata[HISTORY]?.split(",") ?? [];

/** The metadata for an object that this write makes out of one that had `earlier`. */
export function withLoad(earlier: Metadata = {}, { load, base }: ObjectToken): Metadata {
  const { [HISTORY]: _history, ...metadata }: Metadata = { ...earlier, [LOAD_ID]: load };
  if (base === undefined) return metadata;
  const history = [`${base}.${load}`, ...historyOf(earlier)].slice(0, LONGEST_HISTORY);
  const room = METADATA_BYTES - Buffer.byteLength(Object.entries(metadata).flat().join("") + HISTORY);
  while (history.length > 0 && history.join().length > room) history.pop();
  return history.length > 0 ? { ...metadata, [HISTORY]: history.join() } : metadata;
}

/** Whether the write with this token took effect. Undefined if the object has since been rewritten without its history. */
export async function wasWritten(bucket: Bucket, token: ObjectToken): Promise<boolean | undefined> {
  const { key, load, base, uploadId, unsent } = token;
  // This frees the parts, and a request that is still on its way can no longer complete the upload.
  if (uploadId) await abortUpload({ Bucket: bucket.name, Key: key, UploadId: uploadId });
  if (unsent) return false;
  const object = await bucket.head(key);
  if (!object) return base === undefined || base === etagDigest(undefined) ? false : undefined;
  const history = historyOf(object.metadata).map((entry) => entry.split("."));
  if (object.metadata[LOAD_ID] === load || history.some((entry) => entry[1] === load)) return true;
  return etagDigest(object.etag) === base || history.some((entry) => entry[0] === base) ? false : undefined;
}
