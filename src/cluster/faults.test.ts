import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { tempFolder } from "../../test/cli.ts";
import { clusterOf, filesUnder, linesOf, parsed, until } from "../../test/cluster.ts";
import { needsPostgres, queryPostgres, startPostgres } from "../../test/servers/postgres.ts";
import { redisNeeds, startRedis } from "../../test/servers/redis.ts";
import { describeWith } from "../../test/servers/server.ts";

const pipeline = `
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { copy, defineTask, param, read, sql, write } from "kirke";

export const database = param({ default: "" });
export const other = param({ default: "" });
const shared = (name) => process.env.SHARED + "/" + name;

const doubled = defineTask({
  each: sql\`select i::INTEGER as id from range(1, 201) t(i)\`,
  parallel: true,
  async run({ id }, { signal }) {
    appendFileSync(shared("calls"), id + " " + process.pid + "\\n");
    while (id === 120 && existsSync(shared("gate"))) await sleep(10, undefined, { signal });
    return { id, twice: 2 * id };
  },
});
export const loaded = write(doubled, database, { table: "rows", mode: "append" });

export const busy = defineTask({
  each: [1],
  parallel: true,
  run() {
    appendFileSync(shared("calls"), "busy " + process.pid + "\\n");
    while (existsSync(shared("gate")));
    return process.pid;
  },
});

export const copied = copy(database, other);
export const followed = write(read(database, { table: "rows", cursor: "id" }), other, { table: "rows" });
`;

describeWith({ ...redisNeeds, ...needsPostgres }, "a cluster with faults", () => {
  const shared = tempFolder();
  const [gate, callsFile] = [join(shared, "gate"), join(shared, "calls")];
  const calls = () => linesOf(callsFile).map((line) => line.split(" "));
  let [redis, postgres, cluster, workers] = [];
  beforeAll(async () => {
    [redis, postgres] = await Promise.all([startRedis(), startPostgres()]);
    const env = { SHARED: shared, KIRKE_CLUSTER_LOCK: "1500ms" };
    cluster = clusterOf({ queue: redis.url, env, makeFolder: () => tempFolder({ "p.ts": pipeline }) });
    workers = await Promise.all([cluster.worker(["p.ts"]), cluster.worker(["p.ts"])]);
  });
  afterEach(async () => {
    for (const file of [gate, callsFile]) rmSync(file, { force: true });
    const ended = ({ child }) => child.exitCode !== null || child.signalCode !== null;
    workers = await Promise.all(workers.map((worker) => (ended(worker) ? cluster.worker(["p.ts"]) : worker)));
  });
  afterAll(() => Promise.all([cluster?.stop(), redis?.stop(), postgres?.stop()]));

  const workerOf = (pid) => workers.find(({ child }) => child.pid === Number(pid));
  const expected = Array.from({ length: 200 }, (_, at) => [String(at + 1), String(2 * at + 2)]);
  const rowsIn = (database) => queryPostgres(database, "select id, twice from rows");

  async function startLoad(setup = "") {
    const database = await postgres.freshDatabase();
    await queryPostgres(database, `create table rows (id int, twice int); ${setup}`);
    const args = ["p.ts", "--only", "loaded", "--database", database];
    return { database, args, ...cluster.start([...args, "--json"]) };
  }

  /** Starts a load, and waits until a worker is held up in the middle of a batch. */
  async function heldLoad() {
    writeFileSync(gate, "");
    const load = await startLoad();
    const [, pid] = await until(() => calls().find(([id]) => id === "120"));
    return { ...load, holder: workerOf(pid) };
  }

  /** Starts a load whose first write is held up in the server, before its commit (`hold`) or in it (`postpone`). */
  async function heldWrite(trigger) {
    const load = await startLoad(`create table open (); create table at_commit (); create sequence writes;
      create function hold() returns trigger language plpgsql as $$ begin
        if nextval('writes') = 1 then
          while not exists (select from open) loop perform pg_sleep(0.02); end loop;
        end if;
        return null;
      end $$;
      create function postpone() returns trigger language plpgsql as $$ begin
        set constraints all deferred;
        insert into at_commit default values;
        return null;
      end $$;
      create constraint trigger hold after insert on at_commit initially deferred for each row execute function hold();
      create constraint trigger first after insert on rows initially deferred for each row execute function ${trigger}()`);
    const sleeping = "select from pg_stat_activity where wait_event = 'PgSleep'";
    await until(async () => (await queryPostgres(load.database, sleeping)).length > 0);
    const [, pid] = await until(() => /"task":"loaded","worker":"[^"]*:(\d+)"/.exec(load.output.stderr));
    return {
      ...load,
      holder: workerOf(pid),
      letGo: () => queryPostgres(load.database, "insert into open default values"),
    };
  }

  test("a killed worker's batch goes to another", async () => {
    const { database, done, holder } = await heldLoad();
    holder.child.kill("SIGKILL");
    await holder.done;
    rmSync(gate);
    const { error, notices } = parsed(await done);
    expect([error, notices]).toEqual([undefined, [expect.stringContaining("its worker was lost")]]);
    expect(await rowsIn(database)).toEqual(expected);
  });

  test("a killed coordinator is resumed, without the batches that were finished", async () => {
    const { database, args, cwd, child, done } = await heldLoad();
    child.kill("SIGKILL");
    await done;
    rmSync(gate);
    const before = calls().length;
    expect((await cluster.run([...args, "--resume"], { cwd })).error).toBeUndefined();
    expect(await rowsIn(database)).toEqual(expected);
    const since = calls().slice(before);
    expect(new Set(since.map(([id]) => id)).size).toBeLessThan(200);
  });

  test("a run outlasts a crash and restart of Redis", async () => {
    const { database, done } = await heldLoad();
    await redis.kill();
    rmSync(gate);
    await redis.start();
    expect(parsed(await done).error).toBeUndefined();
    expect(await rowsIn(database)).toEqual(expected);
  });

  test("an append whose worker dies as it commits is not made again", async () => {
    const { database, done, holder, letGo } = await heldWrite("postpone");
    holder.child.kill("SIGKILL");
    await holder.done;
    await letGo();
    const { error, notices } = parsed(await done);
    expect([error, notices.at(-1)]).toEqual([undefined, expect.stringContaining("so it is not repeated")]);
    expect(await rowsIn(database)).toEqual(expected);
  });

  test("a worker that wakes after its job was handed on does not commit", async () => {
    const { database, done, waitFor, holder, letGo } = await heldWrite("hold");
    holder.child.kill("SIGSTOP");
    await letGo();
    await waitFor("took over").finally(() => holder.child.kill("SIGCONT"));
    await holder.waitFor("loaded: abandoned");
    expect(parsed(await done).error).toBeUndefined();
    expect(await rowsIn(database)).toEqual(expected);
  });

  test("a busy worker keeps its lock, and finishes its task when it is told to stop", async () => {
    writeFileSync(gate, "");
    const running = cluster.run(["p.ts", "--print", "busy"]);
    const [[, pid]] = await until(() => calls().length > 0 && calls());
    const monitor = await redis.monitor();
    workerOf(pid).child.kill("SIGTERM");
    // Five renewals take longer than the lock lasts.
    await until(() => monitor.text().split(/"SET" "[^"]*:lock"/i).length > 6);
    await monitor.stop();
    rmSync(gate);
    expect((await running).rows).toEqual([Number(pid)]);
    expect(calls()).toHaveLength(1);
    expect((await workerOf(pid).done).code).toBe(0);
  });

  test("workers read the tables of a whole-database copy, and coordinators share a cursor", async () => {
    const [database, other, third] = await Promise.all([1, 2, 3].map(() => postgres.freshDatabase()));
    await queryPostgres(
      database,
      `create table rows as select id, 2 * id as twice from generate_series(1, 200) id; alter table rows add primary key (id);
       create table notes (id int references rows, amount numeric(42, 2)); insert into notes values (7, 1e39 + 0.25)`,
    );
    const [before, jobsOf] = [filesUnder(cluster.store), () => workers.map(({ output }) => output.stderr).join()];
    const run = (name, to) => cluster.run(["p.ts", "--only", name, "--database", database, "--other", to]);
    expect((await run("copied", other)).error).toBeUndefined();
    await until(() => jobsOf().match(/copied: done/g)?.length === 2);
    expect(await rowsIn(other)).toEqual(expected);
    expect(await queryPostgres(other, "table notes")).toEqual(await queryPostgres(database, "table notes"));
    await expect(queryPostgres(other, "insert into notes values (999)")).rejects.toThrow("foreign key");
    expect(filesUnder(cluster.store)).toEqual(before);

    expect((await run("followed", third)).error).toBeUndefined();
    await queryPostgres(database, "insert into rows values (201, 402)");
    expect((await run("followed", third)).error).toBeUndefined();
    expect(await rowsIn(third)).toEqual([...expected, ["201", "402"]]);
  });
});
