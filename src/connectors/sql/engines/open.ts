import type { ConnectorContext } from "../../connector.ts";
import type { Location } from "../../location.ts";
import type { EngineDescriptor } from "./descriptor.ts";
import type { Intent, Session } from "./session.ts";

export function intentOf(options: Partial<Intent>, use: Intent["use"]): Intent {
  const { username, password, tls, encoding, rowSecurity } = options;
  return { username, password, tls, encoding, rowSecurity, use };
}

/** Loads an engine's driver on first use. A file admits one session at a time, so never open one inside another. */
export async function withSession<T>(
  location: Location,
  intent: Intent,
  io: ConnectorContext,
  use: (session: Session) => Promise<T>,
): Promise<T> {
  io.signal.throwIfAborted();
  if (intent.password) io.conceal(String(intent.password));
  const { open } = await (location.descriptor as EngineDescriptor).loadEngine();
  try {
    return await open({ location, intent, io }, use);
  } catch (error) {
    throw io.signal.aborted ? io.signal.reason : error;
  }
}
