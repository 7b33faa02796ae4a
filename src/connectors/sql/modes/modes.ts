import type { Mode } from "../../../graph/io-options.ts";
import { append } from "./append.ts";
import { create } from "./create.ts";
import { merge } from "./merge.ts";
import type { WriteMode } from "./mode.ts";
import { replace } from "./replace.ts";

/** A new mode is a file beside these, an entry here, and a name in `Mode` and in the engines' descriptor. */
const modes: Record<Mode, WriteMode> = { replace, append, merge };

export const modeOf = (name: Mode | undefined): WriteMode => (name ? modes[name] : create);
