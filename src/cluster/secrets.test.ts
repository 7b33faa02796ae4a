import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { tempFolder } from "../../test/cli.ts";
import { clusterOf, filesUnder } from "../../test/cluster.ts";
import { serve } from "../../test/servers/http.ts";
import { redisNeeds, startRedis } from "../../test/servers/redis.ts";
import { describeWith } from "../../test/servers/server.ts";

describeWith(redisNeeds, "on a cluster", () => {
  test("a secret in rows or in ctx.state, and a fetched token, reach their users and not the store", async () => {
    const { origin, requests } = await serve(({ url }) =>
      url === "/login" ? { access_token: "m4rker-token" } : url === "/door" ? { x: "m4rker-door" } : [{ id: 1 }],
    );
    const pipeline = `import { defineTask, param, read, write } from "kirke";
      export const key = param({ env: "KEY", secret: true });
      const login = read("${origin}/login");
      const fetched = defineTask({ needs: { login }, run: async ({ login, read }) => read("${origin}", { bearer: (await login.all())[0].access_token }) });
      const door = read("${origin}/door");
      const opened = read("${origin}", { bearer: door.pipe(async (rows) => (await rows.all())[0].x) });
      const signed = defineTask({ each: [1, 2, 3], parallel: true, needs: { key }, run: (id, { key }) => ({ id, url: "/?k=" + key }) });
      const lengths = defineTask({ each: signed, parallel: true, run: ({ url }) => ({ url, length: url.length }) });
      const noted = defineTask({ needs: { key }, run: ({ key, state }) => void (state.header = "Key " + key) });
      const saved = write(lengths, "out.csv");
      // The store keeps the objects of a run that fails.
      export const last = defineTask({ after: [fetched, opened, noted, saved], run() { throw new Error("the end"); } });`;
    const redis = await startRedis();
    const cluster = clusterOf({
      queue: redis.url,
      env: { KEY: "m4rker-key" },
      makeFolder: () => tempFolder({ "p.ts": pipeline }),
    });
    onTestFinished(() => Promise.all([cluster.stop(), redis.stop()]));
    await cluster.worker(["p.ts"]);
    const cwd = tempFolder({ "p.ts": pipeline });
    const { error, stderr, workersOf } = await cluster.run(["p.ts"], { cwd });
    expect([error.message, workersOf("signed").length, workersOf("noted").length]).toEqual(["the end", 1, 0]);
    expect(readFileSync(join(cwd, "out.csv"), "utf8")).toBe(`url,length\n${"/?k=m4rker-key,14\n".repeat(3)}`);
    expect(requests.flatMap(({ headers }) => headers.authorization ?? []).sort()).toEqual([
      "Bearer m4rker-door",
      "Bearer m4rker-token",
    ]);
    const files = [...filesUnder(cluster.store), ...filesUnder(join(cwd, ".kirke"))];
    expect(files.filter((path) => readFileSync(path, "latin1").includes("m4rker"))).toEqual([]);
    expect(stderr).not.toContain("m4rker");
  });
});
