import type { GetObjectOutput, Grant } from "@aws-sdk/client-s3";
import type { ConnectorContext } from "../connector.ts";
import type { ObjectPath } from "./objects.ts";
import type { ObjectProperties } from "./upload.ts";

const EVERYONE = "http://acs.amazonaws.com/groups/global/AllUsers";

/** What a rewritten object takes over from the one that it replaces. */
export async function carriedProperties(
  { bucket, key }: ObjectPath,
  object: GetObjectOutput,
  io: ConnectorContext,
): Promise<ObjectProperties> {
  // Many stores have no tags, but those that are known to be there must not be lost.
  const tagging = bucket.tags(key).catch((error) => (object.TagCount ? Promise.reject(error) : []));
  const [tags, grants] = await Promise.all([tagging, bucket.grants(key)]);
  const isPublicRead = ({ Grantee, Permission }: Grant): boolean => Grantee?.URI === EVERYONE && Permission === "READ";
  if (!grants.every(isPublicRead)) io.notice(`s3://${bucket.name}/${key} has lost the grants of its ACL`);
  const isRetained = (object.ObjectLockRetainUntilDate?.getTime() ?? 0) > Date.now();
  return {
    ContentType: object.ContentType,
    ContentEncoding: object.ContentEncoding,
    ContentLanguage: object.ContentLanguage,
    ContentDisposition: object.ContentDisposition,
    CacheControl: object.CacheControl,
    Expires: object.Expires,
    WebsiteRedirectLocation: object.WebsiteRedirectLocation,
    Metadata: object.Metadata,
    StorageClass: object.StorageClass,
    ServerSideEncryption: object.ServerSideEncryption,
    SSEKMSKeyId: object.SSEKMSKeyId,
    BucketKeyEnabled: object.BucketKeyEnabled,
    ObjectLockMode: isRetained ? object.ObjectLockMode : undefined,
    ObjectLockRetainUntilDate: isRetained ? object.ObjectLockRetainUntilDate : undefined,
    ObjectLockLegalHoldStatus: object.ObjectLockLegalHoldStatus === "ON" ? "ON" : undefined,
    Tagging: tags.map(({ Key, Value }) => [Key!, Value ?? ""].map(encodeURIComponent).join("=")).join("&") || undefined,
    ACL: grants.some(isPublicRead) ? "public-read" : undefined,
  };
}
