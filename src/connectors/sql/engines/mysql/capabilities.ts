import { type Capabilities, standardCapabilities } from "../contract/capabilities.ts";
import type { Server } from "./connect/settings.ts";

export const mysqlCapabilities = ({ foldsCase }: Server): Capabilities => ({
  ...standardCapabilities,
  foldsCase,
  indexNamesPerTable: true,
  describesCollations: true,
  triggersSkipRows: false,
  identityIncrements: false,
});
