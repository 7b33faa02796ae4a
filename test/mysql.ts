import { afterEach } from "vitest";
import { needsOf, testDatabases } from "./databases.ts";
import { describeWith } from "./servers/server.ts";

const variants = { MariaDB: "mysql", "MySQL 5.7": "mysql, oldest", "MySQL 9": "mysql, newest" };

/** `testDatabases`, with what the tests of MySQL's own ways need on top. */
export function testMysqls() {
  const databases = testDatabases();
  const restores = [];
  let users = 0;
  afterEach(async () => {
    for (const restore of restores.splice(0).reverse()) await restore();
  });

  function tools(name) {
    const server = () => databases.server(variants[name]);
    /** Runs SQL as root, past Kirke. */
    const root = async (db, sql) => (await server()).query(db.url.replace(/\/\/\w+@/, "//root@"), sql);
    return {
      name,
      root,
      /** A new database, as root. */
      async fresh(sql) {
        const db = databases.at(await (await server()).freshDatabase());
        if (sql) await root(db, sql);
        return db;
      },
      /** The database as a new user. A grant is as in `select (id) on people`, or `all on *`. */
      async user(db, ...grants) {
        const user = `tester_${++users}`;
        await root(db, [`create user ${user}`, ...grants.map((grant) => `grant ${grant} to ${user}`)].join(";"));
        return databases.at(db.url.replace(/\/\/\w+@/, `//${user}@`));
      },
      /** Changes the server's settings until the test ends. */
      async setGlobal(settings) {
        const { query, url } = await server();
        for (const [setting, value] of Object.entries(settings)) {
          const [[before]] = await query(url, `select @@global.${setting} limit 1`);
          const literal = (to) => (to === null || /^\d[\d.]*$/.test(to) ? to : `'${to}'`);
          const set = (to) => query(url, `set global ${setting} = ${literal(to)}`);
          restores.push(() => set(before));
          await set(value);
        }
      },
    };
  }

  const needs = (...names) => Object.assign({}, ...names.map((name) => needsOf[variants[name]]));
  /** A suite for each kind of server. */
  const onEach = (suite) => {
    for (const name of Object.keys(variants)) describeWith(needs(name), name, () => suite(tools(name)));
  };
  return { databases, tools, needs, onEach };
}
