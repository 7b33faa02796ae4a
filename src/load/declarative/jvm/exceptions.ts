import { cljs } from "./core.ts";

class Throwable extends Error {
  constructor(message?: string, cause?: unknown) {
    super(message, { cause });
  }
}

const isAssertion = (error: unknown): boolean => error instanceof Error && error.message.startsWith("Assert failed");

/** A class that also catches the interpreter's own errors. */
function catching(test: (error: unknown) => boolean): typeof Throwable {
  return Object.defineProperty(class extends Throwable {}, Symbol.hasInstance, { value: test });
}

const Exception = catching((error) => error instanceof Error && !isAssertion(error));

export class ArithmeticException extends Throwable {}
export class IllegalArgumentException extends Throwable {}
export class NumberFormatException extends IllegalArgumentException {}
export class IndexOutOfBoundsException extends Throwable {}
export class IOException extends Throwable {}
export class FileNotFoundException extends IOException {}
class ClassCastException extends Throwable {}
class NullPointerException extends Throwable {}

/** The classes that `catch` and `throw` know. */
export const exceptions = {
  Throwable: catching(() => true),
  AssertionError: catching(isAssertion),
  Exception,
  RuntimeException: catching((error) => error instanceof Exception && !(error instanceof IOException)),
  IllegalStateException: class extends Throwable {},
  ArithmeticException,
  IllegalArgumentException,
  NumberFormatException,
  IndexOutOfBoundsException,
  IOException,
  FileNotFoundException,
  ClassCastException,
  NullPointerException,
};

export function wrongType(name: string, wanted: string, given: unknown): never {
  const Kind = given === null || given === undefined ? NullPointerException : ClassCastException;
  throw new Kind(`${name} takes ${wanted}, but was given ${cljs("pr-str", given).slice(0, 60)}`);
}

let refusal: Error | undefined;

/** Refuses what cannot be done as the JVM does it. The task fails even if its code catches the error. */
export function unsupported(message: string): never {
  refusal ??= new Error(message);
  throw refusal;
}

/** The first refusal since this was last called. */
export function takeRefusal(): Error | undefined {
  const taken = refusal;
  refusal = undefined;
  return taken;
}
