import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { kirke, tempFolder, writeFiles } from "./cli.ts";
import { filesUnder } from "./cluster.ts";
import { serve } from "./servers/http.ts";

const MARKER = "m4rker";
const head = (origin = "") => `import { defineTask, logger, param, read, sql, write } from "kirke";
  const api = "${origin}", get = (path, init) => fetch(api + path, init);
  const stop = () => { if (process.env.STOP === "kill") process.kill(process.pid, "SIGKILL"); if (process.env.STOP) throw new Error("stop"); };\n`;
const KEY = { KEY: `${MARKER}-key` };

/** The files of the state folder, and the outputs, that hold the marker. */
function leaks(cwd, ...runs) {
  const places = filesUnder(join(cwd, ".kirke")).map((path) => [path, readFileSync(path, "latin1")]);
  places.push(...runs.map(({ stdout, stderr }) => [stdout + stderr, stdout + stderr]));
  return places.filter(([, text]) => text.includes(MARKER)).map(([place]) => place);
}

/** An API whose latest token alone is good, wherever in a request it is. It repeats a bad request in its refusal. */
async function api() {
  const state = { logins: 0, token: undefined };
  const { origin, requests } = await serve(({ url, headers }, response) => {
    if (url.startsWith("/login")) {
      state.token = `${MARKER}-${++state.logins}-Zq`;
      if (url === "/login.txt") return response.setHeader("content-type", "text/plain").end(`${state.token}\n`);
      return { [url.split("/")[2] ?? "access_token"]: state.token, expires_in: 60 };
    }
    const sent = `${url} ${JSON.stringify(headers)} ${Buffer.from(headers.authorization?.slice(6) ?? "", "base64")}`;
    return state.token && sent.includes(state.token) && !state.down ? [{ id: 1 }] : response.writeHead(401).end(url);
  });
  return Object.assign(state, { origin, requests });
}

describe("a token that a task fetched", () => {
  const text = 'defineTask({ run: async () => (await (await get("/login.txt")).text()).trim() })';
  const object = (path) => `defineTask({ run: async () => (await get("${path}")).json() })`;
  const gate = "export const gate = defineTask({ after: [a], run: stop });";
  const reads = (location, options) => `${gate} export const rows = read(${location}, { after: [gate], ${options} });`;
  const uses = (call) =>
    `${gate} export const rows = defineTask({ needs: { a }, after: [gate], run: ({ a, read }) => ${call} });`;

  test.each([
    ["as text, for bearer", `${text}; ${reads("api", "bearer: a")}`],
    ["as text, for a password", `${text}; ${reads("api", 'username: "ann", password: a')}`],
    ["as text, for any header", `${text}; ${reads("api", 'headers: { "X-Door": a }')}`],
    [
      "as text, for the path of a URL",
      `${text}; ${reads('a.pipe((t) => api + "/bot" + t + "/rows")', 'cursor: "id"')}`,
    ],
    [
      "as text, for fetch",
      `${text}; ${uses('get("/", { headers: { authorization: "Bearer " + a } }).then((r) => r.json())')}`,
    ],
    ["as access_token, for ctx.read", `${object("/login")}; ${uses("read(api, { bearer: a.access_token })")}`],
    [
      "under any name, for bearer",
      `${object("/login/x")}; const b = a.pipe(({ x }) => x); ${reads("api", "bearer: b")}`,
    ],
    [
      "by a read with a secret param, for a query",
      `read(api + "/login", { body: { key: param({ env: "KEY", secret: true }) }, triggers: { output: [logger()] } });
        ${reads('a.pipe(async (rows) => api + "/?t=" + (await rows.all())[0].access_token)', "")}`,
    ],
  ])("%s is never stored or printed, and a resume fetches it again", async (_, source) => {
    const server = await api();
    const cwd = tempFolder({ "p.ts": `${head(server.origin)}export const a = ${source}` });
    const run = (args, env) => kirke(args, { cwd, env: { ...KEY, ...env } });
    const killed = await run(["p.ts"], { STOP: "kill" });
    expect([killed.signal, server.logins, leaks(cwd, killed)]).toEqual(["SIGKILL", 1, []]);
    Object.assign(server, { token: undefined, down: true });
    const failed = await run(["p.ts", "--resume"]);
    expect([failed.code, server.logins, leaks(cwd, failed)]).toEqual([1, 2, []]);
    Object.assign(server, { token: undefined, down: false });
    const done = await run(["p.ts", "--resume"]);
    expect([done.code, server.logins, leaks(cwd, done)]).toEqual([0, 3, []]);
  });

  test.each(['"X-Api-Key": a.x', 'cookie: "lang=en; sid=" + a.x', 'authorization: "Basic " + btoa("ann:" + a.x)'])(
    "that is known only from its use as %s is erased from the checkpoint",
    async (header) => {
      const server = await api();
      const cwd = tempFolder({
        "p.ts": `${head(server.origin)}export const a = ${object("/login/x")};
        export const rows = defineTask({ needs: { a }, async run({ a, log }) {
          await get("/", { headers: { ${header} } }); log(a); stop(); } });`,
      });
      const killed = await kirke(["p.ts"], { cwd, env: { STOP: "kill" } });
      expect([killed.signal, leaks(cwd, killed)]).toEqual(["SIGKILL", []]);
      const done = await kirke(["p.ts", "--resume"], { cwd });
      expect([done.stderr, server.logins]).toEqual([expect.stringContaining("x: '***'"), 2]);
      expect(leaks(cwd, done, await kirke(["sql", "p.ts", "from a"], { cwd }))).toEqual([]);
    },
  );

  test("for each account is in no checkpoint, reject or printed row", async () => {
    const server = await api();
    const cwd = tempFolder({
      "p.ts": `${head(server.origin)}
        export const logins = defineTask({ each: [1, 2], run: async (id) => ({ id, ...(await (await get("/login")).json()) }) });
        export const used = defineTask({ each: logins, effect: true, onError: "skip", run({ id }) { if (id > 1) throw new Error("no"); } });`,
    });
    const done = await kirke(["p.ts", "--print", "logins"], { cwd });
    expect([done.code, done.stdout.match(/\*\*\*/g).length]).toEqual([0, 2]);
    const whole = await kirke(["p.ts"], { cwd });
    const rejects = await kirke(["sql", "p.ts", "from rejects"], { cwd });
    expect(rejects.stdout).toContain("access_token");
    expect(leaks(cwd, done, whole, rejects, await kirke(["sql", "p.ts", "from logins"], { cwd }))).toEqual([]);
  });

  test("as an effect is fetched again only once the task is no longer marked as one", async () => {
    const server = await api();
    const source = (effect) =>
      `${head(server.origin)}export const a = ${text.replace("run:", `effect: ${effect}, run:`)}; ${reads("api", "bearer: a")}`;
    const cwd = tempFolder({ "p.ts": source(true) });
    const failed = await kirke(["p.ts"], { cwd, env: { STOP: "fail" } });
    expect([(await kirke(["p.ts", "--resume"], { cwd })).code, leaks(cwd, failed)]).toEqual([2, []]);
    writeFiles(cwd, { "p.ts": source(false) });
    expect([(await kirke(["p.ts", "--resume"], { cwd })).code, server.logins]).toEqual([0, 2]);
  });

  test("in a URL is no part of a cursor's name, so a new one repeats no row", async () => {
    const server = await api();
    const cwd = tempFolder({
      "p.ts": `${head(server.origin)}const token = ${text};
        export const saved = write(read(token.pipe((t) => api + "/?t=" + t), { cursor: "id" }), "out.csv");`,
    });
    const runs = [await kirke(["p.ts"], { cwd }), await kirke(["p.ts"], { cwd }), await kirke(["state"], { cwd })];
    expect([readFileSync(join(cwd, "out.csv"), "utf8"), server.logins, leaks(cwd, ...runs)]).toEqual([
      "id\n1\n",
      2,
      [],
    ]);
  });

  test("is in no saved page", async () => {
    const { origin } = await serve(({ url, query: { page } }, response) =>
      url === "/login.txt"
        ? `${MARKER}-1-Zq`
        : page < 3
          ? { data: [{ id: 1, page }], self: url }
          : response.writeHead(400).end(url),
    );
    const cwd = tempFolder({
      "p.ts": `${head(origin)}const a = ${text};
        export const rows = read(a.pipe((t) => api + "/" + t), { rows: "data", paging: { page: "page" } });`,
    });
    const failed = await kirke(["p.ts"], { cwd });
    expect([failed.stderr, leaks(cwd, failed)]).toEqual([expect.stringContaining("/***?page=3"), []]);
  });
});

test("a value that is no token is kept for a resume, and printed", async () => {
  const { origin, requests } = await serve(() => ({ nextPageToken: "page-2-Zq", name: "job-77-Zq" }));
  const cwd = tempFolder({
    "p.ts": `${head(origin)}export const batch = defineTask({ run: ({ log }) => { const id = crypto.randomUUID(); log(id); return id; } });
      export const job = defineTask({ run: async () => (await get("/")).json() });
      export const both = defineTask({ needs: { batch, job }, run: ({ batch, job }) => (stop(), [batch, job]) });`,
  });
  const { stderr } = await kirke(["p.ts"], { cwd, env: { STOP: "fail" } });
  const [batch, job] = JSON.parse((await kirke(["p.ts", "--resume", "--print", "both"], { cwd })).stdout);
  expect([stderr.includes(batch), job, requests.length]).toEqual([
    true,
    { nextPageToken: "page-2-Zq", name: "job-77-Zq" },
    1,
  ]);
});

describe("a secret param", () => {
  const key = 'export const key = param({ env: "KEY", secret: true });';

  test("in ctx.state is not stored, and is there again while the param is the same", async () => {
    const cwd = tempFolder({
      "p.ts": `${head()}${key} export const runs = defineTask({ needs: { key }, run({ key, state }) {
        const had = [state.auth?.header === "Key " + key, state.refresh_token ?? null];
        Object.assign(state, { auth: { header: "Key " + key, n: 1 }, refresh_token: "${MARKER}-" + process.pid, token: "${MARKER}-t", syncToken: "feed-9-Zq" });
        return [...had, (state.runs = (state.runs ?? 0) + 1)]; } });`,
    });
    const run = (env) => kirke(["p.ts", "--print", "runs"], { cwd, env });
    const runs = [await run(KEY), await run(KEY), await run({ KEY: `${MARKER}-other` })];
    expect(runs.map(({ stdout }) => JSON.parse(stdout))).toEqual([
      [false, null, 1],
      [true, null, 2],
      [false, null, 3],
    ]);
    expect(runs[2].stderr).toContain("ctx.state.auth.header held a secret");
    const state = await kirke(["state", "p.ts", "--json"], { cwd });
    expect([state.stdout, leaks(cwd, ...runs, state)]).toEqual([expect.stringContaining("feed-9-Zq"), []]);
  });

  test("in the rows and the state of an effect is not stored, and a resume has the rows as they were", async () => {
    const cwd = tempFolder({
      "p.ts": `${head()}${key}
        export const sent = defineTask({ each: [1, 2, 3], needs: { key }, effect: true, run(id, { key, state, log }) {
          if (id === 3) stop();
          log("sent", id); state.last = key;
          return { id, price: 1.25, url: "https://a.example/?k=" + key, deep: { list: [key] }, mixed: id > 1 ? key : 7 }; } });
        export const saved = write(sent, "out.jsonl.gz");`,
    });
    const failed = await kirke(["p.ts"], { cwd, env: { ...KEY, STOP: "fail" } });
    expect([failed.code, leaks(cwd, failed)]).toEqual([1, []]);
    const other = await kirke(["p.ts", "--resume"], { cwd, env: { KEY: "another-1" } });
    expect([other.code, other.stderr]).toEqual([2, expect.stringContaining("cannot resume")]);
    const done = await kirke(["p.ts", "--resume"], { cwd, env: KEY });
    expect([done.code, done.stderr.match(/sent \d\b/g)]).toEqual([0, ["sent 3"]]);
    const rows = gunzipSync(readFileSync(join(cwd, "out.jsonl.gz")))
      .toString()
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const rowOf = (id) => ({
      id,
      price: 1.25,
      url: `https://a.example/?k=${KEY.KEY}`,
      deep: { list: [KEY.KEY] },
      mixed: id > 1 ? KEY.KEY : 7,
    });
    expect(rows).toEqual([1, 2, 3].map(rowOf));
    const stored = await kirke(["sql", "p.ts", "from sent"], { cwd });
    expect([stored.code, leaks(cwd, done, stored)]).toEqual([0, []]);
  });

  test("in a rejected row is not stored, and the row is tried again as it was", async () => {
    const cwd = tempFolder({
      "in.csv": `id,note\n1,fine\n2,my ${KEY.KEY}\n`,
      "p.ts": `${head()}${key}
        const rows = defineTask({ each: read("in.csv", { cursor: "id" }), needs: { key }, onError: "skip", run: (row) => (row.id > 1 && stop(), row) });
        export const saved = write(rows, "out.csv");`,
    });
    const first = await kirke(["p.ts"], { cwd, env: { ...KEY, STOP: "fail" } });
    expect([first.code, leaks(cwd, first)]).toEqual([0, []]);
    await kirke(["p.ts"], { cwd, env: KEY });
    expect(readFileSync(join(cwd, "out.csv"), "utf8")).toBe(`id,note\n1,fine\n2,my ${KEY.KEY}\n`);
  });

  test("of three characters is masked as a word, and a long-lived one outlasts many signed URLs", async () => {
    const { origin } = await serve(() => []);
    const cwd = tempFolder({
      "p.ts": `${head(origin)}${key} export const pin = param({ secret: true });
        export const shown = defineTask({ needs: { key, pin }, async run({ key, pin, log, read }) {
          for (let n = 0; n < 700; n++) await read(api + "/?signature=" + encodeURIComponent('a"/' + n + "-signed"));
          log("pin", pin, "x7zq", key); } });`,
    });
    expect((await kirke(["p.ts", "--pin", "7zq"], { cwd, env: KEY })).stderr).toContain("pin *** x7zq ***");
  });
});
