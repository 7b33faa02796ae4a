/** How an engine, or one of its servers, differs from the usual. Shared code asks these, and never for an engine's name. */
export interface Capabilities {
  /** Table names match in any letter case. */
  foldsCase?: boolean;
  /** Its floats have one zero, and no `-0`. */
  unsignedZero?: boolean;
  /** A failed statement ends the transaction, so rows are proven before they are sent. */
  lacksSavepoints?: boolean;
  /** An index's name need only differ from those of its own table. */
  indexNamesPerTable?: boolean;
  /** A new table cannot be given its source's foreign keys. */
  omitsForeignKeys?: boolean;
  /** Foreign keys are checked when a statement ends, so a table may refer to itself in any order of rows. */
  checksKeysPerStatement?: boolean;
  /** `describe` gives every column's collation, so a batch table compares text as its target does. */
  describesCollations?: boolean;
  /** No trigger can skip a row without an error. */
  triggersKeepRows?: boolean;
  /** An identity column refuses a NULL, rather than giving its row a number. */
  identityRefusesNull?: boolean;
  /** An identity column cannot have an increment of its own. */
  fixedIncrement?: boolean;
  /** A dry run may run the editor's `prerequisites`, because its rollback takes them back. */
  rollsBackPrerequisites?: boolean;
  /** `load` sends a table's `verbatim` file as it is, and the server may read that file in another way. */
  loadsVerbatim?: boolean;
  /** A failed load of this engine's own stream names the row and the column, so no other route need look for them. */
  namesRefusedRows?: boolean;
}
