import { inParallel } from "../../common/limit.ts";
import { isWhole } from "../../formats/catalog.ts";
import { checkWriteOptions, findFormat, readFiles } from "../../formats/formats.ts";
import type { Connector } from "../connector.ts";
import { fingerprint } from "../service/fingerprint.ts";
import { type ObjectToken, wasWritten } from "./commit-token.ts";
import { existingObjectsAt, objectPathOf, objectsAt } from "./objects.ts";
import { addsObjects, targetKey, writeObject } from "./write.ts";

const DOWNLOADS_AT_ONCE = 16;

export const s3Connector: Connector<ObjectToken> = {
  async read(location, options, io) {
    const path = objectPathOf(location, io);
    const { bucket } = path;
    const objects = await existingObjectsAt(path, (text) => io.notice(text));
    const files = objects.map(({ key, below }) => ({
      below,
      path: io.staging.tempPath(),
      label: `s3://${bucket.name}/${key}`,
      matched: key !== path.key,
    }));
    const totalBytes = objects.reduce((sum, { size }) => sum + size, 0);
    let bytes = 0;
    let mimeType: string | undefined;
    await inParallel(objects.entries(), DOWNLOADS_AT_ONCE, async ([index, { key, size }]) => {
      mimeType = (await bucket.get(key, files[index]!.path)).ContentType;
      bytes += size;
      io.progress({ bytes, totalBytes });
    });
    // Text and bytes are what a store calls an object that it was told nothing about.
    const typed = files.length === 1 ? findFormat({ label: files[0]!.label, mimeType }) : undefined;
    const format = options.format ?? (typed && !isWhole(typed) ? typed.name : undefined);
    return readFiles(files, { ...options, format }, io);
  },

  write: writeObject,
  nonIdempotent: (location, { mode }) =>
    mode === "append" || addsObjects(location.address.replace(/^s3:\/\/[^/]*/i, "")),
  committed: (location, token, _options, io) => wasWritten(objectPathOf(location, io).bucket, token),

  async check(location, use, options, io) {
    const path = objectPathOf(location, io);
    if (use === "read") return void (await existingObjectsAt(path));
    const key = targetKey(path.key, location.label, options, "");
    checkWriteOptions(`s3://${path.bucket.name}/${key}`, options);
    await path.bucket.hasPrefix(key);
  },

  async version(location, _options, io) {
    const objects = await objectsAt(objectPathOf(location, io));
    return fingerprint(JSON.stringify(objects.map(({ key, etag }) => [key, etag])));
  },
};
