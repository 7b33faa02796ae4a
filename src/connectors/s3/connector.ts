import { inParallel } from "../../common/limit.ts";
import type { Source } from "../../formats/contract.ts";
import { checkWriteOptions, findFormat, readFiles } from "../../formats/formats.ts";
import type { Connector, ConnectorContext, ReadRequest } from "../connector.ts";
import type { Location } from "../location.ts";
import { fingerprint } from "../service/journal.ts";
import { type CommitToken, landed } from "./commit-token.ts";
import { existingObjectsAt, objectsAt, placeOf } from "./place.ts";
import { addsObjects, targetKey, writeObject } from "./write.ts";

const DOWNLOADS_AT_ONCE = 16;

async function readObjects(location: Location, options: ReadRequest, io: ConnectorContext): Promise<Source> {
  const place = placeOf(location, io);
  const { bucket } = place;
  const objects = await existingObjectsAt(place, (text) => io.notice(text));
  const files = objects.map(({ key, below }) => ({
    below,
    path: io.staging.tempPath(),
    label: `s3://${bucket.name}/${key}`,
    matched: key !== place.key,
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
  const typed = files.length === 1 ? findFormat({ label: files[0]!.label, mimeType })?.name : undefined;
  return readFiles(
    files,
    { ...options, format: options.format ?? (typed === "text" || typed === "bytes" ? undefined : typed) },
    io,
  );
}

export const connector: Connector = {
  read: readObjects,
  write: writeObject,
  accumulates: (location, { mode }) => mode === "append" || addsObjects(location.address.replace(/^s3:\/\/[^/]*/i, "")),
  committed: (location, receipt, _options, io) => landed(placeOf(location, io).bucket, receipt as CommitToken),

  async check(location, use, options, io) {
    const place = placeOf(location, io);
    if (use === "read") return void (await existingObjectsAt(place));
    const key = targetKey(place.key, location.label, options, "");
    checkWriteOptions(`s3://${place.bucket.name}/${key}`, options);
    await place.bucket.list(key, { pageSize: 1 }).next();
  },

  async version(location, _options, io) {
    const objects = await objectsAt(placeOf(location, io));
    return fingerprint(JSON.stringify(objects.map(({ key, etag }) => [key, etag])));
  },
};
