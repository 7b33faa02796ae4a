import { createHash } from "node:crypto";
import { chunksOf } from "../../formats/bytes.ts";
import type { FormatContext } from "../../formats/contract.ts";

/** Identifies a request, a page or a message by what it carries. */
export function fingerprint(...parts: (string | Uint8Array)[]): string {
  const hash = createHash("sha1");
  for (const part of parts) hash.update(part);
  return hash.digest("base64url");
}

export async function fileFingerprint(path: string, io: FormatContext): Promise<string> {
  const hash = createHash("sha1");
  for await (const chunk of chunksOf(path, io)) hash.update(chunk);
  return hash.digest("base64url");
}
