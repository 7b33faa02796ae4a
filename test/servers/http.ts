import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/**
 * A loopback server for one test. `answer` gets `{ method, url, query, headers, body, number }` and the response. What
 * it returns is sent as JSON, and `requests` keeps all that it was asked.
 */
export async function serve(answer, tls) {
  const requests = [];
  const handle = async (incoming, response) => {
    const { method, url, headers } = incoming;
    const query = Object.fromEntries(new URL(url, origin).searchParams);
    const bytes = await buffer(incoming);
    const request = { method, url, query, headers, bytes, body: bytes.toString(), number: requests.length + 1 };
    requests.push(request);
    const reply = await answer(request, response);
    if (reply === undefined || reply === response || response.headersSent) return;
    response
      .setHeader("content-type", "application/json")
      .end(typeof reply === "string" ? reply : JSON.stringify(reply));
  };
  const server = tls ? https.createServer(tls, handle) : http.createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http${tls ? "s" : ""}://127.0.0.1:${server.address().port}`;
  return { origin, requests };
}
