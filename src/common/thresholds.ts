/** The sizes at which the work takes another way. Each has its usual value, and the least that is of any use. */
const sizes = {
  /** From this many cells on, the columns that a function cannot see stay in DuckDB. */
  prunedCells: [300_000, 0],
  /** A table of up to this many cells is checkpointed as soon as it is made. */
  eagerCheckpointCells: [250_000, 0],
  /** From this many milliseconds an item, an `each` keeps track of its progress. Below it, starting again costs less. */
  trackedItemMs: [0.05, 0],
  /** The items of an array that an `each` takes at a time. */
  arrayBatchItems: [2048, 1],
  /** V8 gives a literal with more keys than this a class of its own, which `{ ...row }` copies ten times as slowly. */
  literalKeys: [120, 0],
  /** The cells of a CSV file from which its types are guessed, before every row proves them. */
  csvSampleCells: [40_000, 0],
  /** From this many bytes a file, DuckDB parses JSON sooner than JavaScript does. */
  duckdbJsonBytes: [64 * 1024, 0],
  /** The longest regular expression that stands for the shape of a line of JSON. */
  jsonPatternLength: [40_000, 0],
  /** An HTTP body that is longer than this goes to a temporary file as it arrives. */
  httpMemoryBytes: [4 * 2 ** 20, 0],
  /** A larger object goes to S3 in parts. */
  s3MultipartBytes: [16 * 2 ** 20, 0],
  /** A connection of its own pays off for a table of about this many rows. */
  parallelLoadRows: [50_000, 0],
  /** A write of more tables than this saves locks where it can. */
  manyTables: [100, 0],
  /** The product of two tables' pages at which one scan of the child for each row of the parent takes some seconds. */
  slowDeletePages: [10_000, 0],
};

const forced = process.env.KIRKE_THRESHOLDS;

/** No threshold may change a result. Tests prove that with `KIRKE_THRESHOLDS=low` and `high`, which force them all. */
export const thresholds = Object.fromEntries(
  Object.entries(sizes).map(([name, [usual, least]]) => [
    name,
    forced === "low" ? least : forced === "high" ? Number.MAX_SAFE_INTEGER : usual,
  ]),
) as Readonly<Record<keyof typeof sizes, number>>;
