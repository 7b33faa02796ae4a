import type { Open } from "../session.ts";
import { connect, sever } from "./connect/connect.ts";
import { withEncodingHint } from "./encoding.ts";
import { explainPolicy } from "./row-security.ts";
import { PostgresSession } from "./session.ts";

export const open: Open = async (location, intent, io, use) => {
  const { client, schema } = await connect(location, intent, io);
  const session = new PostgresSession(location, intent, io, client, schema);
  const abort = (): unknown => session.committing || sever(client);
  io.signal.addEventListener("abort", abort);
  try {
    io.signal.throwIfAborted();
    await session.begin();
    const result = await use(session);
    if (!session.committing) await session.run("rollback").catch(() => {});
    return result;
  } catch (error) {
    throw await explainPolicy(session, withEncodingHint(session, error)).catch(() => error);
  } finally {
    io.signal.removeEventListener("abort", abort);
    await client.end();
    if (session.apart.length > 0 && !session.committing) {
      // Taking their locks again clears them up. If that fails, the next write to the database does it.
      const patient = { ...io, signal: AbortSignal.timeout(30_000) };
      await open(location, intent, patient, (tidy) => tidy.editor.lock(session.apart)).catch(() => {});
    }
  }
};
