import { S3Client } from "@aws-sdk/client-s3";
import { KirkeError, messageOf } from "../../graph/error.ts";

let shared: { settings: string; client: S3Client } | undefined;

/** One client for as long as the `AWS_*` settings stay the same, so that connections and credentials are reused. */
export function s3Client(): S3Client {
  const settings = JSON.stringify(Object.entries(process.env).filter(([name]) => name.startsWith("AWS_")));
  if (shared?.settings === settings) return shared.client;
  const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, AWS_DEFAULT_REGION } = process.env;
  // The SDK has no default region. Any will do, since a bucket names its own.
  const region = new S3Client().config.region().catch(() => AWS_DEFAULT_REGION || "us-east-1");
  const client = new S3Client({
    region: () => region,
    followRegionRedirects: true,
    // Other stores seldom have a host name for each bucket, or AWS's newer checksums. Each body's SHA-256 is signed.
    forcePathStyle: Boolean(AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL),
    requestChecksumCalculation: "WHEN_REQUIRED",
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 120_000 },
  });
  shared = { settings, client };
  return client;
}

interface Failure {
  name?: string;
  code?: string;
  $metadata?: { httpStatusCode?: number };
}

export const isMissing = (error: unknown): boolean => (error as Failure).$metadata?.httpStatusCode === 404;

const CREDENTIALS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.";

function explain(error: unknown): [why: string, hint?: string] {
  const { name, code, $metadata } = error as Failure;
  const status = $metadata?.httpStatusCode;
  if (name === "CredentialsProviderError") return ["no credentials were found", CREDENTIALS];
  if (name === "NoSuchBucket") return ["there is no such bucket"];
  if (name === "NoSuchKey") return ["there is no such object"];
  if (status === 403) return [`access was denied (${/^\d*$|^Unknown/.test(name ?? "") ? status : name})`, CREDENTIALS];
  if (status === 412 || name === "ConditionalRequestConflict")
    return ["another writer changed it meanwhile", "Run again."];
  if (code === "ECONNREFUSED") return ["the connection was refused", "Check AWS_ENDPOINT_URL."];
  return [messageOf(error)];
}

export function s3Error(what: string, cause: unknown): KirkeError {
  if (cause instanceof KirkeError) return cause;
  const [why, hint] = explain(cause);
  return new KirkeError("io", `${what}: ${why}`, { hint, cause });
}
