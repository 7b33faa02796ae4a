import { type Capabilities, standardCapabilities } from "../contract/capabilities.ts";

export const postgresCapabilities: Capabilities = {
  ...standardCapabilities,
  checksKeysPerStatement: true,
  identityFillsNull: false,
  rollsBackPrerequisites: true,
  loadsVerbatim: true,
  namesRefusedRows: true,
};
