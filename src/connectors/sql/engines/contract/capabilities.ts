/** What an engine, or one of its servers, can do. Shared code asks these, and never for an engine's name. */
export interface Capabilities {
  /** Table names match in any letter case. */
  foldsCase: boolean;
  /** Its floats have one zero, and no `-0`. */
  unsignedZero: boolean;
  /** A failed statement can be undone without ending the transaction. If not, rows are proven before they are sent. */
  savepoints: boolean;
  /** An index's name need only differ from those of its own table. */
  indexNamesPerTable: boolean;
  /** A new table can be given its source's foreign keys. */
  carriesForeignKeys: boolean;
  /** Foreign keys are checked when a statement ends, so a table may refer to itself in any order of rows. */
  checksKeysPerStatement: boolean;
  /** `describe` gives every column's collation, so a batch table compares text as its target does. */
  describesCollations: boolean;
  /** A trigger can skip a row without an error. */
  triggersSkipRows: boolean;
  /** An identity column gives a number to a row that has NULL there. */
  identityFillsNull: boolean;
  /** An identity column can have an increment of its own. */
  identityIncrements: boolean;
  /** A dry run may run the editor's `prerequisites`, because its rollback takes them back. */
  rollsBackPrerequisites: boolean;
  /** `load` sends a table's `verbatim` file as it is, and the server may read that file in another way. */
  loadsVerbatim: boolean;
  /** A failed load of this engine's own stream names the row and the column, so no other route need look for them. */
  namesRefusedRows: boolean;
}

export const standardCapabilities: Capabilities = {
  foldsCase: false,
  unsignedZero: false,
  savepoints: true,
  indexNamesPerTable: false,
  carriesForeignKeys: true,
  checksKeysPerStatement: false,
  describesCollations: false,
  triggersSkipRows: true,
  identityFillsNull: true,
  identityIncrements: true,
  rollsBackPrerequisites: false,
  loadsVerbatim: false,
  namesRefusedRows: false,
};
