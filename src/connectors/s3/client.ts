import { S3, type S3ClientConfig } from "@aws-sdk/client-s3";
import { KirkeError, messageOf } from "../../common/error.ts";

interface Clients {
  settings: string;
  signed: S3;
  unsigned: S3;
  /** Until this time, credentials are not searched for again. */
  anonymousUntil: number;
}

let shared: Clients | undefined;

/** A search for credentials that finds none can take seconds. */
const ANONYMOUS_FOR = 60_000;

/** The SDK has no default region. Any will do, since a bucket names its own. */
const DEFAULT_REGION = "us-east-1";

async function findRegion(otherStore: boolean): Promise<string> {
  const { AWS_REGION, AWS_DEFAULT_REGION, AWS_ACCESS_KEY_ID } = process.env;
  // After the profile the SDK asks EC2's metadata service, which knows nothing of another store.
  const known = AWS_REGION || AWS_DEFAULT_REGION || (otherStore && AWS_ACCESS_KEY_ID && DEFAULT_REGION);
  return known || new S3().config.region().catch(() => DEFAULT_REGION);
}

/** AWS gets checksums, which Object Lock demands. Many other stores refuse them, and each body's SHA-256 is signed anyway. */
export function checksumsFor(endpoint: string | undefined): "WHEN_SUPPORTED" | "WHEN_REQUIRED" {
  const isAws = !endpoint || /\.(amazonaws\.com(\.cn)?|api\.aws)$/.test(URL.parse(endpoint)?.hostname ?? "");
  return isAws ? "WHEN_SUPPORTED" : "WHEN_REQUIRED";
}

/** The same clients for as long as the `AWS_*` settings stay the same, so that connections and credentials are reused. */
function clients(): Clients {
  const settings = JSON.stringify(Object.entries(process.env).filter(([name]) => name.startsWith("AWS_")));
  if (shared?.settings === settings) return shared;
  const otherStore = Boolean(process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL);
  const region = findRegion(otherStore);
  const config: S3ClientConfig = {
    region: () => region,
    followRegionRedirects: true,
    // Other stores seldom have a host name for each bucket.
    forcePathStyle: otherStore,
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 120_000 },
  };
  const signed: S3 = new S3({
    ...config,
    requestChecksumCalculation: process.env.AWS_REQUEST_CHECKSUM_CALCULATION
      ? undefined
      : async () => checksumsFor(await signed.config.serviceConfiguredEndpoint?.()),
  });
  const unsigned = new S3({
    ...config,
    credentials: { accessKeyId: "", secretAccessKey: "" },
    signer: { sign: async (request) => request },
  });
  shared = { settings, signed, unsigned, anonymousUntil: 0 };
  return shared;
}

export const s3Client = (): S3 => clients().signed;

/** Reads with the machine's credentials or, if it has none, as anyone may read a public bucket. */
export async function withReader<T>(read: (client: S3) => Promise<T>): Promise<T> {
  const known = clients();
  if (Date.now() >= known.anonymousUntil) {
    try {
      return await read(known.signed);
    } catch (error) {
      // An expired login, or a profile that cannot be used, has a message of its own.
      if ((error as Failure).name !== "CredentialsProviderError" || !/any providers/.test(messageOf(error)))
        throw error;
      known.anonymousUntil = Date.now() + ANONYMOUS_FOR;
    }
  }
  return read(known.unsigned).catch((cause) => {
    if (![401, 403].includes((cause as Failure).$metadata?.httpStatusCode ?? 0)) throw cause;
    throw Object.assign(new Error("it is not public", { cause }), { name: "CredentialsProviderError" });
  });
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
