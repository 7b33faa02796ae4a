import type { Connector } from "../connector.ts";
import { anythingSent } from "../service/delivery-log.ts";
import { Client, isSuccess } from "./client.ts";
import { firstRequest, readUrl, urlVersion } from "./read.ts";
import { isIdempotent } from "./request.ts";
import { writeMethod, writeUrl } from "./write.ts";

export const httpConnector: Connector = {
  read: readUrl,
  write: writeUrl,
  version: urlVersion,
  committed: (_location, _token, _options, io) => anythingSent(io),
  nonIdempotent: (location, options) => !isIdempotent(writeMethod(location, options)),

  async check(location, use, options, io) {
    const client = new Client(location, use, { ...options, retries: 0, timeout: options.timeout ?? "30s" }, io);
    const method = use === "read" ? firstRequest(client, options).method : writeMethod(location, options);
    // Any other request might change something, so there an answer of any kind will do.
    const isGet = use === "read" && method === "GET";
    const reply = await client.send({ method: "HEAD", url: client.url }, (status) => !isGet || status >= 400);
    // Many servers refuse a HEAD where they would answer a GET.
    if (isGet && !isSuccess(reply)) await client.send({ method, url: client.url });
  },
};
