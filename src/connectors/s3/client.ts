import { S3Client } from "@aws-sdk/client-s3";
import { KirkeError, messageOf } from "../../graph/error.ts";

let shared: { settings: string; client: S3Client } | undefined;

/** The SDK has no default region. Any will do, since a bucket names its own. */
const DEFAULT_REGION = "us-east-1";

async function findRegion(otherStore: boolean): Promise<string> {
  const { AWS_REGION, AWS_DEFAULT_REGION, AWS_ACCESS_KEY_ID } = process.env;
  // After the profile the SDK asks EC2's metadata service, which knows nothing of another store.
  const known = AWS_REGION || AWS_DEFAULT_REGION || (otherStore && AWS_ACCESS_KEY_ID && DEFAULT_REGION);
  return known || new S3Client().config.region().catch(() => DEFAULT_REGION);
}

/** One client for as long as the `AWS_*` settings stay the same, so that connections and credentials are reused. */
export function s3Client(): S3Client {
  const settings = JSON.stringify(Object.entries(process.env).filter(([name]) => name.startsWith("AWS_")));
  if (shared?.settings === settings) return shared.client;
  const otherStore = Boolean(process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL);
  const region = findRegion(otherStore);
  const client = new S3Client({
    region: () => region,
    followRegionRedirects: true,
    // Other stores seldom have a host name for each bucket, or AWS's newer checksums. Each body's SHA-256 is signed.
    forcePathStyle: otherStore,
    requestChecksumCalculation: "WHEN_REQUIRED",
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 120_000 },
  });
  shared = { settings, client };
  return client;
}

interface Failure {
  name?: string;
  code?: string;
  $metadata?: { httpStatusCode?: number; attempts?: number };
}

export const isMissing = (error: unknown): boolean => (error as Failure).$metadata?.httpStatusCode === 404;

/** Whether a request surely had no effect. The refusal of a retry may only mean that the first attempt succeeded. */
export function wasRefused(error: unknown): boolean {
  const { name, $metadata: { httpStatusCode = 0, attempts = 1 } = {} } = error as Failure;
  return name === "CredentialsProviderError" || (httpStatusCode >= 400 && httpStatusCode < 500 && attempts === 1);
}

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
