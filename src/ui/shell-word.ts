import { visible } from "./visible.ts";

/** A word as a POSIX shell reads it back, for a command that the user is shown. */
export const shellWord = (word: string): string =>
  visible(/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
