const CREDENTIAL =
  /(token|secret|passw(or)?d|pwd|jwt|bearer|authorization|cookies?|credentials?|(^|[^o])auth|(api|access|secret|private|auth|subscription)key)$/;
/** A token that marks a place in a list, or one request, opens nothing. */
const POSITION = /page|next|sync|delta|skip|continu|cursor|resume|idempot/;

const plain = (name: string): string => name.toLowerCase().replace(/[^a-z]/g, "");

/** Whether a field, a header, a parameter or a task of this name holds a credential. */
export const isCredentialName = (name: string): boolean => CREDENTIAL.test(plain(name)) && !POSITION.test(plain(name));

/** The names that OAuth gives its tokens. Data seldom has them for anything else. */
export const isOAuthName = (name: string): boolean => /^(access|refresh|id)token$/.test(plain(name));

/** The value of an `Authorization` header without its scheme. */
export const withoutScheme = (text: string): string => text.trim().replace(/^(bearer|basic|token|apikey) +/i, "");
