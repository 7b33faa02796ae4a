import { afterAll, beforeAll } from "vitest";
import { testFailpoints } from "./failpoints.ts";
import { serverTarget } from "./fault-targets.ts";
import { needsMysql, needsNewestMysql, newestMysql, startMysql } from "./servers/mysql.ts";
import { needsPostgres, startPostgres } from "./servers/postgres.ts";
import { describeWith } from "./servers/server.ts";

for (const [name, needs, start] of [
  ["Postgres", needsPostgres, startPostgres],
  ["MariaDB", needsMysql, startMysql],
  ["MySQL", needsNewestMysql, () => startMysql({ mysqld: newestMysql })],
]) {
  describeWith(needs, "a server", () => {
    let server;
    beforeAll(async () => {
      server = await start();
    });
    afterAll(() => server.stop());
    testFailpoints(name, "database.commit", () => serverTarget(name, server));
  });
}
