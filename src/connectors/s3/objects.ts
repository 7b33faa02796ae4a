import { posix } from "node:path";
import { KirkeError } from "../../common/error.ts";
import { dataFiles } from "../../formats/formats.ts";
import type { ConnectorContext } from "../connector.ts";
import type { Location } from "../location.ts";
import { Bucket, type StoredObject } from "./bucket.ts";

const WILDCARD = /[*?[{]/;

/** A bucket and what is named in it: an object, a glob, or a prefix that ends in a slash. A key is taken as written. */
export interface ObjectPath {
  bucket: Bucket;
  key: string;
}

export function objectPathOf({ address, label }: Location, { signal }: Pick<ConnectorContext, "signal">): ObjectPath {
  const [, name, key = ""] = /^s3:\/\/([\w.-]+)(?:\/(.*))?$/is.exec(address) ?? [];
  if (name) return { bucket: new Bucket(name, signal), key };
  throw new KirkeError("usage", `${label} is not an S3 location`, {
    hint: "Write s3://bucket/key. Credentials come from the AWS_* settings.",
  });
}

export const isPrefix = (key: string): boolean => key === "" || key.endsWith("/");

/** `below` is the key from the folder where the listing that found the object starts. */
export type FoundObject = StoredObject & { below?: string };

/** The objects at a path, in the order of their keys. */
export async function objectsAt({ bucket, key }: ObjectPath, notice?: (text: string) => void): Promise<FoundObject[]> {
  const wildcard = key.search(WILDCARD);
  // A key such as `report [1].csv` means itself if it exists.
  const exact = isPrefix(key) || key.includes("*") ? undefined : await bucket.head(key);
  if (exact) return [exact];
  if (wildcard < 0 && !isPrefix(key)) return [];
  const prefix = wildcard < 0 ? key : key.slice(0, wildcard);
  const shallow = wildcard >= 0 && !/\/|\*\*/.test(key.slice(wildcard));
  const pattern = isPrefix(key) ? `${key}**` : key;
  const start = prefix.lastIndexOf("/") + 1;
  const objects: Required<FoundObject>[] = [];
  for await (const object of bucket.list(prefix, { shallow })) {
    if (!object.key.endsWith("/") && (wildcard < 0 || posix.matchesGlob(object.key, pattern)))
      objects.push({ ...object, below: object.key.slice(start) });
  }
  const label = `s3://${bucket.name}/${key}`;
  return dataFiles(objects, { label, pattern: wildcard < 0 ? undefined : key.slice(start), notice });
}

/** As `objectsAt`, where there must be some. */
export async function existingObjectsAt(path: ObjectPath, notice?: (text: string) => void): Promise<FoundObject[]> {
  const objects = await objectsAt(path, notice);
  if (objects.length > 0) return objects;
  const { bucket, key } = path;
  const several = isPrefix(key) || WILDCARD.test(key);
  // The answer to a HEAD does not tell a missing bucket from a missing key.
  const isFolder = (await bucket.hasPrefix(several ? key : `${key}/`)) && !several;
  const why = several ? "no object matches" : "there is no such object";
  throw new KirkeError("io", `cannot read s3://${bucket.name}/${key}: ${why}`, {
    hint: isFolder ? "To read all that lies under it, end it with a slash." : undefined,
  });
}
