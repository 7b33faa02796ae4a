declare module "nbb" {
  /** Evaluates each form in turn, and gives the last one's value. */
  export function loadString(code: string, options?: { disableConfig?: boolean }): Promise<unknown>;
}
