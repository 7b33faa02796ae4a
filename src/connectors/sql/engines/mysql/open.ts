import { onAbort } from "../../../../common/abort.ts";
import type { Open, Session } from "../session.ts";
import { mysqlBulk } from "./bulk.ts";
import { mysqlCatalog } from "./catalog.ts";
import { MysqlTokens } from "./commit-tokens.ts";
import { connect } from "./connect/connect.ts";
import { setUp } from "./connect/settings.ts";
import { MysqlDriver } from "./driver.ts";
import { mysqlEditor } from "./editor.ts";
import { mysqlTypes } from "./types.ts";

function sessionOf(driver: MysqlDriver): Session & { tokens: MysqlTokens } {
  return {
    ...driver.context,
    engine: "mysql",
    capabilities: {
      foldsCase: driver.server.foldsCase,
      unsignedZero: driver.server.mariadb,
      indexNamesPerTable: true,
      describesCollations: true,
      triggersKeepRows: true,
      fixedIncrement: true,
    },
    driver,
    catalog: mysqlCatalog(driver),
    dialect: driver.dialect,
    types: mysqlTypes(driver.server),
    bulk: mysqlBulk(driver),
    editor: mysqlEditor(driver),
    tokens: new MysqlTokens(driver),
  };
}

export const open: Open = async (context, use) => {
  const { intent, io } = context;
  const driver = await connect(context, async (first) => new MysqlDriver(first, await setUp(first, context), context));
  const session = sessionOf(driver);
  try {
    using _ = onAbort(io.signal, () => {
      driver.snapshot.release();
      if (!driver.committing) driver.sever();
    });
    io.signal.throwIfAborted();
    if (intent.use === "read") await driver.useUtc();
    return await use(session);
  } catch (error) {
    // If this fails too, the next write to the database clears up.
    await session.tokens.abandon().catch(() => {});
    throw error;
  } finally {
    driver.snapshot.release();
    await driver.call("end").catch(() => {});
  }
};
