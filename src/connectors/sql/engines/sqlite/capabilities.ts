import { type Capabilities, standardCapabilities } from "../contract/capabilities.ts";

export const sqliteCapabilities: Capabilities = { ...standardCapabilities, foldsCase: true, unsignedZero: true };
