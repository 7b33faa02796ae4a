import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { formats, isWhole } from "../src/formats/catalog.ts";
import { tempFolder } from "./cli.ts";
import { needsOf } from "./databases.ts";
import { serve } from "./servers/http.ts";
import { startKafka } from "./servers/kafka.ts";
import { freePort } from "./servers/programs.ts";
import { needsS3, testS3 } from "./servers/s3.ts";
import { findProgram } from "./servers/server.ts";

/** The extension of each format that holds any table. GeoJSON holds only features, and `lines` only text. */
const extensions = formats
  .filter((format) => !isWhole(format) && !["geojson", "lines"].includes(format.name))
  .map(({ extensions }) => extensions[0]);

let made = 0;

/** A server that keeps a file that is PUT, adds the rows that are POSTed to it, and replaces a row that is PUT under it. */
async function webTarget() {
  let rows = [];
  const { origin } = await serve(({ method, url, body }, response) => {
    const id = /^\/t\/(\d+)$/.exec(url)?.[1];
    if (url.startsWith("/missing")) return response.writeHead(404).end();
    // Rows are kept as text, so that no digit is lost.
    if (method === "GET" || method === "HEAD") return `[${rows.join()}]`;
    if (url === "/t.json") rows = [body.trim().slice(1, -1).trim()].filter(Boolean);
    else if (id)
      rows = [
        ...JSON.parse(`[${rows}]`)
          .filter((row) => row.id !== Number(id))
          .map((row) => JSON.stringify(row)),
        body,
      ];
    else rows.push(body);
    return {};
  });
  return {
    url: `${origin}/t.json`,
    missing: [`${origin}/missing.json`, {}],
    inMode: {
      append: [`${origin}/t`, { mode: "append" }],
      merge: [`${origin}/t/{id}`, { mode: "merge", method: "PUT" }],
    },
  };
}

/**
 * How the contract suite gets targets, by the `kind` of each connector. `setUp` runs inside the suite, and gives a
 * function that makes a new target for one of the `variants`. A target has
 *
 * - `url` and `options`, with which it is written and read;
 * - `missing`, a URL and options that cannot be read;
 * - `inMode`, the URL and options of a write in a mode, if `mode` and `key` alone do not say it;
 * - `compacts`, if a merge leaves the older rows of a key for the server to drop;
 * - `longNumbersAsText`, if it keeps the digits of a number that a double lacks by holding it as text.
 */
export function connectorFixtures(databases) {
  const engine = (kind) => ({
    needs: needsOf[kind],
    setUp: () => async () => {
      const { url } = await databases.fresh(kind);
      return { url, options: { table: "t" }, missing: [url, { table: "missing" }] };
    },
  });
  const files = (urlOf) => (extension) => ({
    url: urlOf(`t${++made}.${extension}`),
    missing: [urlOf(`missing.${extension}`), {}],
    longNumbersAsText: extension === "xlsx",
  });
  return {
    file: { variants: [...extensions, "csv.gz"], setUp: () => files((name) => join(tempFolder(), name)) },
    s3: {
      needs: needsS3,
      variants: ["csv", "parquet"],
      setUp() {
        const s3 = testS3();
        return files((name) => s3.url(name));
      },
    },
    http: { setUp: () => webTarget },
    kafka: {
      needs: { kcat: findProgram("kcat") },
      setUp() {
        let kafka;
        beforeAll(async () => {
          kafka = await startKafka();
        });
        afterAll(() => kafka.stop());
        // The mock makes any topic that is asked for, so only a cluster can be missing.
        return async () => ({
          url: kafka.url(`t${++made}`),
          missing: [`kafka://127.0.0.1:${await freePort()}/t`, {}],
          compacts: true,
        });
      },
    },
    ...Object.fromEntries(["postgres", "mysql", "sqlite", "duckdb"].map((kind) => [kind, engine(kind)])),
  };
}
