import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest } from "node:http";
import { addSecret, isDistinctive, secretsOf } from "../../common/secrets.ts";
import { isCredentialName, withoutScheme } from "../../graph/credential-names.ts";

const current = new AsyncLocalStorage<{ fetched: boolean }>();

/** The secrets in the value of a credential's header or parameter. */
function partsOf(name: string, value: string): string[] {
  // A short cookie is a preference.
  if (/^cookie$/i.test(name)) return [...value.matchAll(/=([^;]{10,})/g)].map(([, text]) => text!);
  const text = withoutScheme(value);
  if (!/^basic /i.test(value)) return [text];
  const [, username = "", password] = /^(.*?):(.*)$/.exec(Buffer.from(text, "base64").toString()) ?? [];
  return [text, password || username];
}

function inspect(path: string, headers: readonly (readonly [string, unknown])[]): void {
  const task = current.getStore();
  if (!task) return;
  task.fetched = true;
  const query = path.includes("?") ? [...new URLSearchParams(path.slice(path.indexOf("?")))] : [];
  for (const [name, value] of [...headers, ...query]) {
    for (const text of isCredentialName(name) ? partsOf(name, String(value)) : []) {
      // A value of several words is a signature, which is good for this request alone.
      if (isDistinctive(text) && !/\s/.test(text)) addSecret(text, "used");
    }
  }
  for (const suspect of secretsOf("suspect"))
    if (headers.some(([name, value]) => !/^if-/i.test(name) && String(value).includes(suspect)))
      addSecret(suspect, "used");
}

// Node reports each request of `fetch` and of `node:http` here, before it is sent.
subscribe("undici:request:create", (message) => {
  const { path, headers } = (message as { request: { path: string; headers: string[] } }).request;
  const list = Array.isArray(headers) ? headers : [];
  const pairs = list.flatMap((name, at) => (at % 2 === 0 ? [[String(name), list[at + 1]] as const] : []));
  inspect(path, pairs);
});
subscribe("http.client.request.created", (message) => {
  const { request } = message as { request: ClientRequest };
  inspect(request.path, Object.entries(request.getHeaders()));
});

/** Runs a task's work, conceals the credentials that its HTTP requests carry, and tells whether it made any. */
export async function watchingRequests<T>(work: () => Promise<T>): Promise<{ result: T; fetched: boolean }> {
  const task = { fetched: false };
  const result = await current.run(task, work);
  return { result, fetched: task.fetched };
}
