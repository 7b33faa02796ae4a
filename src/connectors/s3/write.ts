import { randomBytes } from "node:crypto";
import { KirkeError } from "../../common/error.ts";
import { wantsGzip } from "../../formats/catalog.ts";
import type { WriteRequest } from "../../formats/contract.ts";
import { findFormat, writeFile } from "../../formats/formats.ts";
import { isGzip } from "../../formats/gzip.ts";
import type { Connector } from "../connector.ts";
import { buildsOnExisting, contentTypeOf } from "../service/outgoing.ts";
import { etagDigest, type ObjectToken, withLoad } from "./commit-token.ts";
import { isPrefix, objectPathOf } from "./objects.ts";
import { carriedProperties } from "./properties.ts";

/** Whether each write makes a new object. */
export const addsObjects = (key: string): boolean => isPrefix(key) || key.includes("*");

/** The key to write to. New ones sort by time, and never meet another writer's. */
export function targetKey(key: string, label: string, { mode, format }: WriteRequest, load: string): string {
  if (!addsObjects(key)) return key;
  if (mode === "replace" || mode === "merge") {
    throw new KirkeError("usage", `cannot ${mode} ${label}: each write to it adds an object`, {
      hint: 'Name one object, or use mode: "append".',
    });
  }
  if (/[?[{]|\*.*\*/.test(key))
    throw new KirkeError("usage", `cannot write to ${label}: only one * can stand for a new name`);
  const named = findFormat({ format: format ?? "jsonl" })!.extensions[0] ?? "txt";
  const pattern = key.includes("*") ? key : `${key}*.${named}${wantsGzip({ format }) ? ".gz" : ""}`;
  return pattern.replace("*", `${new Date().toISOString().replace(/[-:.]/g, "")}-${load}`);
}

export const writeObject: Connector["write"] = async (source, location, options, io) => {
  const { bucket, key: given } = objectPathOf(location, io);
  const load = randomBytes(8).toString("hex");
  const key = targetKey(given, location.label, options, load);
  const label = `s3://${bucket.name}/${key}`;
  const isNew = addsObjects(given);
  const builds = !isNew && buildsOnExisting(label, options);
  const existing = builds && (await bucket.head(key)) ? io.staging.tempPath() : undefined;
  const earlier = existing ? await bucket.get(key, existing) : undefined;

  const path = io.staging.tempPath();
  const { preview, ...counts } = await writeFile(source, { path, label, existing }, options, io);
  const unchanged = counts.rows === 0 && (isNew || (existing !== undefined && options.incremental));
  const written = { ...counts, target: unchanged || io.dryRun ? location.label : label };
  if (io.dryRun) {
    await bucket.hasPrefix(key).catch((error) => io.notice(error.message));
    return { written: [{ ...written, preview: unchanged ? undefined : preview }] };
  }
  if (unchanged) return { written: [written] };
  const token: ObjectToken = { key, load, base: builds ? etagDigest(earlier?.ETag) : undefined };
  const kept = earlier ? await carriedProperties({ bucket, key }, earlier, io) : {};
  await bucket.put(key, path, {
    properties: {
      ...kept,
      ContentType: kept.ContentType ?? contentTypeOf(label, options),
      ContentEncoding: isGzip(path) ? kept.ContentEncoding : undefined,
      Metadata: withLoad(kept.Metadata, token),
    },
    expected: builds ? (earlier?.ETag ?? null) : undefined,
    record: (attempt) => io.beforeCommit({ ...token, ...attempt }),
    onProgress: (bytes, totalBytes) => io.progress({ bytes, totalBytes }),
  });
  return { written: [written] };
};
