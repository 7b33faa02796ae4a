import { type Capabilities, standardCapabilities } from "../contract/capabilities.ts";
import type { Server } from "./connect/settings.ts";

export const mysqlCapabilities = ({ foldsCase, mariadb }: Server): Capabilities => ({
  ...standardCapabilities,
  foldsCase,
  unsignedZero: mariadb,
  indexNamesPerTable: true,
  describesCollations: true,
  triggersSkipRows: false,
  identityIncrements: false,
});
