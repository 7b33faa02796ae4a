import type { MysqlDriver } from "../driver.ts";

// The catalog leaves out without a word what a user has no privilege for, so the grants tell what may be missing.

interface Grant {
  privileges: string[];
  /** Unset for all databases, and for all tables. */
  database?: string;
  table?: string;
}

const NAME = "\\*|`(?:[^`]|``)*`";
const GRANT = new RegExp(`^GRANT (.*?) ON (${NAME})\\.(${NAME}) TO `, "s");

/** SHOW GRANTS includes those of the roles that are active, which information_schema does not. */
async function readGrants(driver: MysqlDriver): Promise<Grant[]> {
  const rows = await driver.texts("show grants");
  return rows.flatMap(([line]) => {
    const [, list, ...names] = GRANT.exec(line!) ?? [];
    const [database, table] = names.map((name) => (name === "*" ? undefined : name.slice(1, -1).replaceAll("``", "`")));
    return list ? { privileges: list.split(", "), database, table } : [];
  });
}

/** A grant on a whole database may name it by a LIKE pattern. */
function matches(pattern: string, database: string): boolean {
  const wildcards: Record<string, string> = { "%": ".*", _: "." };
  const source = pattern.replace(/\\?(.)/gsu, (text, letter) => wildcards[text] ?? RegExp.escape(letter));
  return new RegExp(`^${source}$`, "su").test(database);
}

/** Whether the user has a privilege, such as TRIGGER, on the whole database, or else on `table` if one is given. */
export function privilegesOf(driver: MysqlDriver): (privilege: string, table?: string) => Promise<boolean> {
  let grants: Promise<Grant[]> | undefined;
  return async (privilege, table) => {
    const { database } = driver.server;
    grants ??= readGrants(driver);
    return (await grants).some((grant) => {
      if (!grant.privileges.includes(privilege) && !grant.privileges.includes("ALL PRIVILEGES")) return false;
      if (grant.table !== undefined) return grant.database === database && grant.table === table;
      return grant.database === undefined || matches(grant.database, database);
    });
  };
}
