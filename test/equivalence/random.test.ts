import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { tempFolder } from "../cli.ts";
import { needsMysql, startMysql } from "../servers/mysql.ts";
import { needsPostgres, startPostgres } from "../servers/postgres.ts";
import { redisNeeds, startRedis } from "../servers/redis.ts";
import { describeWith } from "../servers/server.ts";
import { engines, randomPipeline } from "./random-pipeline.ts";
import { reroute, routes, runRoute } from "./routes.ts";
import { databaseSnapshot, differences, folderSnapshot, withDatabase } from "./snapshot.ts";

const SEEDS = (process.env.KIRKE_EQUIVALENCE_SEEDS ?? "1,2").split(",").map(Number);
const FLOWS = 40;

describeWith({ ...needsPostgres, ...needsMysql, ...redisNeeds }, "a random pipeline", () => {
  let [postgres, mysql, redis] = [];
  beforeAll(async () => {
    [postgres, mysql, redis] = await Promise.all([startPostgres(), startMysql(), startRedis()]);
  });
  afterAll(() => Promise.all([postgres?.stop(), mysql?.stop(), redis?.stop()]));

  /** A new database of each engine after its statements. The two that are files go in `cwd/folder`. */
  async function prepare(cwd, folder, statements) {
    mkdirSync(join(cwd, folder), { recursive: true });
    const places = {
      sqlite: join(cwd, folder, "all.sqlite"),
      duckdb: join(cwd, folder, "all.duckdb"),
      postgres: await postgres.freshDatabase(),
      mysql: await mysql.freshDatabase(),
    };
    for (const engine of engines) {
      await withDatabase(engine, places[engine], async (query) => {
        for (const statement of statements[engine]) await query(statement.replace(" to 'in/", ` to '${cwd}/in/`));
      });
    }
    return places;
  }

  describe.each(SEEDS)("of seed %i", async (seed) => {
    const { files, sources, targets, code } = await randomPipeline(seed, FLOWS);
    let [template, from, plain] = [];

    async function resultOf(route) {
      const cwd = tempFolder();
      cpSync(template, cwd, { recursive: true });
      const to = await prepare(cwd, "out", targets);
      const env = { SOURCES: JSON.stringify(from), TARGETS: JSON.stringify(to) };
      const { error, events, code: exitCode } = await runRoute(route, ["pipeline.ts"], { cwd, env, queue: redis.url });
      expect({ exitCode, error }, code[/^t\d+/.exec(error?.task)]).toEqual({ exitCode: 0 });
      routes[route]?.wasTaken?.(events);
      return {
        ...(await folderSnapshot(join(cwd, "out"))),
        ...(await databaseSnapshot("postgres", to.postgres)),
        ...(await databaseSnapshot("mysql", to.mysql)),
      };
    }

    beforeAll(async () => {
      template = tempFolder(files);
      reroute(template, "pipeline.ts", "pipeline.ts");
      from = await prepare(template, "in", sources);
      plain = await resultOf("plain");
    });

    test("leaves one target for each flow, and nothing else", () => {
      expect(Object.keys(plain)).toHaveLength(FLOWS + 4);
    });

    test.each(Object.keys(routes))(
      "gives the same values, column order and definitions %s",
      async (route) => {
        const codeOf = (part) => code[/(\w+)(\.\w+)?$/.exec(part)[1]];
        expect(differences(plain, await resultOf(route), codeOf)).toBe("");
      },
      240_000,
    );
  });
});
