// The executable's first script. It is apart from the bundle so that the bundle can have a code cache that was taken
// after a run, and so holds the functions that a run calls. Node's own cache for an executable holds only the top level.

/** Runs the bundle, and gives its script. */
export function boot(asset: (name: string) => ArrayBuffer | undefined): import("node:vm").Script {
  const { Script } = process.getBuiltinModule("node:vm");
  // Nothing is at this path. It tells Kirke's frames from the user's.
  const filename = process.getBuiltinModule("node:path").join(`${process.execPath}.bundle`, "kirke.js");
  const cache = asset("code-cache");
  const script = new Script(Buffer.from(asset("bundle")!).toString(), {
    filename,
    cachedData: cache && Buffer.from(cache),
  });
  script.runInThisContext()(
    process.getBuiltinModule,
    process.getBuiltinModule("node:url").pathToFileURL(filename).href,
  );
  return script;
}
