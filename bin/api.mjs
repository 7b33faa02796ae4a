// The API for a program that Node itself runs. The import is dynamic because the hook has to be there first.
import "./own-source.js";

export const {
  converter,
  copy,
  defineTask,
  defineTrigger,
  execute,
  logger,
  param,
  read,
  run,
  skip,
  sql,
  validator,
  write,
} = await import("../src/index.ts");
