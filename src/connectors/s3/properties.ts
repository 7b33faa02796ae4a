import type { GetObjectOutput, Grant, Tag } from "@aws-sdk/client-s3";
import type { ObjectProperties } from "./upload.ts";

const EVERYONE = "http://acs.amazonaws.com/groups/global/AllUsers";

/** What a rewritten object takes over from the one that it replaces. `grants` are those to others than its owner. */
export function carriedProperties(
  object: GetObjectOutput,
  tags: readonly Tag[],
  grants: readonly Grant[],
  onLost: (what: string) => void,
): ObjectProperties {
  const isPublicRead = ({ Grantee, Permission }: Grant): boolean => Grantee?.URI === EVERYONE && Permission === "READ";
  if (!grants.every(isPublicRead)) onLost("the grants of its ACL");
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
