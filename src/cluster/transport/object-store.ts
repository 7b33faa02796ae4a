import { copyFile, mkdir, mkdtempDisposable, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { KirkeError, messageOf } from "../../common/error.ts";
import { inParallel } from "../../common/limit.ts";
import { parseLocation } from "../../connectors/parse-location.ts";
import { ExecutorError } from "../../runtime/executor.ts";

const DELETES_AT_ONCE = 16;

interface Backend {
  put(key: string, path: string): Promise<unknown>;
  get(key: string, path: string): Promise<unknown>;
  delete(key: string): Promise<unknown>;
  /** Removes every object whose key begins with `folder` and a slash. */
  clear(folder: string): Promise<unknown>;
}

/** The S3 prefix or the folder that a cluster shares. An object is written once, before its key is told to anyone. */
export interface ObjectStore extends Backend {
  write(key: string, bytes: Uint8Array): Promise<unknown>;
  read(key: string): Promise<Buffer>;
}

function folderBackend(root: string): Backend {
  const remove = (key: string): Promise<void> => rm(join(root, key), { recursive: true, force: true });
  return {
    async put(key, path) {
      await mkdir(dirname(join(root, key)), { recursive: true, mode: 0o770 });
      await copyFile(path, join(root, key));
    },
    get: (key, path) => copyFile(join(root, key), path),
    delete: remove,
    clear: remove,
  };
}

async function s3Backend(name: string, prefix: string): Promise<Backend> {
  const bucket = new (await import("../../connectors/s3/bucket.ts")).Bucket(name);
  return {
    put: (key, path) => bucket.put(prefix + key, path),
    get: (key, path) => bucket.get(prefix + key, path),
    delete: (key) => bucket.delete(prefix + key),
    async clear(folder) {
      const objects = await Array.fromAsync(bucket.list(`${prefix}${folder}/`));
      await inParallel(objects, DELETES_AT_ONCE, ({ key }) => bucket.delete(key));
    },
  };
}

function storeFailed(cause: unknown): never {
  throw new ExecutorError("io", `cannot use the store: ${messageOf(cause)}`, {
    hint: (cause as KirkeError).hint ?? "The coordinator and every worker must reach the same place through --store.",
    cause,
  });
}

async function withTemporaryFile<T>(use: (path: string) => Promise<T>): Promise<T> {
  await using folder = await mkdtempDisposable(join(tmpdir(), "kirke-"));
  return await use(join(folder.path, "object"));
}

export async function openObjectStore(given: string): Promise<ObjectStore> {
  const { kind, address } = parseLocation(given);
  const [, bucket, prefix] = /^s3:\/\/([\w.-]+)(?:\/+(.*?))?\/*$/is.exec(address) ?? [];
  if (!bucket && (kind !== "file" || address === "-"))
    throw new KirkeError("usage", "--store is neither s3://bucket/prefix nor a folder");
  const backend = bucket ? await s3Backend(bucket, prefix ? `${prefix}/` : "") : folderBackend(address);
  const store: ObjectStore = {
    put: (key, path) => backend.put(key, path).catch(storeFailed),
    get: (key, path) => backend.get(key, path).catch(storeFailed),
    delete: (key) => backend.delete(key).catch(storeFailed),
    clear: (folder) => backend.clear(folder).catch(storeFailed),
    write: (key, bytes) => withTemporaryFile((path) => writeFile(path, bytes).then(() => store.put(key, path))),
    read: (key) => withTemporaryFile((path) => store.get(key, path).then(() => readFile(path))),
  };
  return store;
}
