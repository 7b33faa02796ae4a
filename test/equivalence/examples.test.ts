import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { root, tempFolder, writeFiles } from "../cli.ts";
import { needsMysql, startMysql } from "../servers/mysql.ts";
import { needsPostgres, startPostgres } from "../servers/postgres.ts";
import { redisNeeds, startRedis } from "../servers/redis.ts";
import { describeWith, findProgram } from "../servers/server.ts";
import { reroute, routes, runRoute } from "./routes.ts";
import { databaseSnapshot, differences, folderSnapshot } from "./snapshot.ts";

const values = ["branches", "chain", "queries", "stream"];
const loads = ["dev-copy", "emit-names", "migrate", "reshape-crm", "sales-report", "share-customers"];
const fixture = (name) => readFileSync(join(root, "fixtures", name), "utf8");

// The TypeScript examples run as one pipeline, which spares a process for each on each route.
const merged = [
  'import { write } from "kirke";',
  ...[...values, ...loads].map((name, at) => `import * as example${at} from "./${name}.ts";`),
  ...values.map((name, at) => `export const value${at} = write(example${at}.result, "out/${name}.json");`),
  ...loads.map((_, at) => `export const load${at} = effectsOf(example${values.length + at});`),
  "function effectsOf({ copied, emitted, archived, saved, loaded, report, archive, shared }) {",
  "  return [copied, emitted, archived, saved, loaded, report?.days, report?.totals, archive, shared].filter(Boolean);",
  "}",
].join("\n");

describeWith({ ...needsPostgres, ...needsMysql, ...redisNeeds, unzip: findProgram("unzip") }, "the examples", () => {
  let [postgres, mysql, redis, from] = [];
  beforeAll(async () => {
    [postgres, mysql, redis] = await Promise.all([startPostgres(), startMysql(), startRedis()]);
    from = await mysql.freshDatabase();
    await mysql.query(from, fixture("legacy-crm.mysql.sql"));
  });
  afterAll(() => Promise.all([postgres?.stop(), mysql?.stop(), redis?.stop()]));

  async function resultOf(file, route) {
    const cwd = tempFolder();
    for (const part of ["pipelines", "fixtures"]) cpSync(join(root, part), join(cwd, part), { recursive: true });
    const to = await postgres.freshDatabase();
    await postgres.query(to, fixture("crm.postgres.sql"));
    const crm = readFileSync(join(cwd, "pipelines/reshape-crm.ts"), "utf8")
      .replace("from = param({", `from = param({ default: "${from}",`)
      .replace("to = param({", `to = param({ default: "${to}",`);
    writeFiles(cwd, { "pipelines/all.ts": merged, "pipelines/reshape-crm.ts": crm });
    reroute(cwd, "pipelines/**/*.ts", "pipelines/all.ts");
    const env = { PSEUDONYM_KEY: "a key for the test" };
    const { code, error, events } = await runRoute(route, [`pipelines/${file}`], { cwd, env, queue: redis.url });
    expect({ code, error }).toEqual({ code: 0 });
    if (file === "all.ts") routes[route]?.wasTaken?.(events);
    return { ...(await folderSnapshot(join(cwd, "out"))), ...(await databaseSnapshot("postgres", to)) };
  }

  // A declarative file imports nothing, so it takes only the routes that the command line chooses.
  const fromOutside = ["serial", "with low thresholds", "with high thresholds", "on a cluster"];
  describe.each([
    ["all.ts", Object.keys(routes), "sqlite/accounts"],
    ["captions.edn", fromOutside, "captions.json"],
    ["captions.yaml", fromOutside, "captions.json"],
  ])("in %s", (file, names, part) => {
    let plain;
    beforeAll(async () => {
      plain = await resultOf(file, "plain");
      expect(plain[part].length).toBeGreaterThan(1);
    });

    test.each(names)(
      "give the same results %s",
      async (route) => expect(differences(plain, await resultOf(file, route))).toBe(""),
      240_000,
    );
  });
});
