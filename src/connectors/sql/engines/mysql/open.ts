import type { Open } from "../session.ts";
import { beginMysql } from "./begin.ts";
import { connect, sever } from "./connect.ts";
import { MysqlSession } from "./session.ts";

export const open: Open = async (location, intent, io, use) => {
  const session = new MysqlSession(location, intent, io, await connect(location, intent, io));
  const abort = (): unknown => {
    session.snapshot.release();
    return session.committing || sever(session.connection);
  };
  io.signal.addEventListener("abort", abort);
  try {
    io.signal.throwIfAborted();
    await beginMysql(session);
    return await use(session);
  } catch (error) {
    io.signal.removeEventListener("abort", abort);
    // If this fails too, the next write to the database clears up.
    await session.tokens.abandon().catch(() => {});
    throw error;
  } finally {
    io.signal.removeEventListener("abort", abort);
    session.snapshot.release();
    await session.call((done) => session.connection.end(done as () => void)).catch(() => {});
  }
};
