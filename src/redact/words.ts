// Tells ordinary words from secrets. A Secret often holds a user's or a database's name beside the password. Masking
// such a word everywhere would hide images, labels and arguments, and the masks would reveal the word anyway.

const WELL_KNOWN =
  /^(admin|administrator|root|user|guest|default|postgres|postgresql|mysql|mariadb|mongodb|redis|rabbitmq|elastic|localhost|production|staging|development)$/;
const PLAIN_WORD = /^([a-z]{1,14}([_-](user|admin|db|app))?|\d{1,5})$/;
const DESCRIPTIVE_KEY =
  /(user|name|login|role|db|database|schema|host|port|env|environment|namespace|type|driver|provider|protocol|mode)$/i;
const CREDENTIAL_KEY = /pass|pwd|pw$|secret|token|credential/i;

/** True if a secret under this key or variable name is an ordinary word, so that it need not be masked elsewhere. */
export function isWordUnder(key: string, text: string): boolean {
  return PLAIN_WORD.test(text) && DESCRIPTIVE_KEY.test(key) && !isCredentialKey(key);
}

export function isWellKnownWord(text: string): boolean {
  return WELL_KNOWN.test(text);
}

export function isCredentialKey(key: string): boolean {
  return CREDENTIAL_KEY.test(key);
}

/** Whether this part of a text stands where a password does: `password=HERE`, or `user:HERE@host`. */
export function standsAsPassword(text: string, start: number, end: number): boolean {
  if (text[start - 1] === ":" && text[end] === "@") return true;
  const before = text.slice(Math.max(0, start - 16), start);
  return /(pass|password|passwd|pwd)["']?( *[=:] *| )["']?$/i.test(before) && !/\w/.test(text[end] ?? "");
}
