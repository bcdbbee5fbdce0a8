/** Tested on a name in capitals, with `_` between its words. `TOKENS` counts a model's text, and `PWD` is a directory. */
const CREDENTIAL_NAME = new RegExp(
  [
    "SECRET|PASS(?:WORD|WD|PHRASE)|CREDENTIAL|CONN(?:ECTION)?_?STR",
    "(?:TOKEN|(?:API|ACCESS|PRIVATE|LICENSE|MASTER|SIGNING)KEY|SSHPASS)\\d*(?:_|$)",
    "(?:^|_)(?:KEYS?|PASS|PW|PAT|CREDS?|JWT|BEARER|COOKIES?|DSN|WEBHOOK|HEADERS|AUTHORIZATION|MNEMONIC)\\d*(?:_|$)",
    "(?:^|_)O?AUTH(?:_CONFIG|_HEADER)?$|_PWD$|(?:API|AUTH|ACCESS)_TOKENS",
    "^(?:BELAY_STORE|BW_SESSION|OP_SESSION_.*)$",
  ].join("|"),
);

const CREDENTIAL_VALUE = new RegExp(
  [
    // A URL with a password, which is not a port followed by a path such as /@scope; then one with a token for a user.
    "://[^/:@\\s]*:(?!\\d+/)[^@\\s]+@",
    "https?://[\\w.~%-]{20,}:?@",
    "(?:^|[?&;\\s])(?:password|pwd|\\w*token|api_?key|\\w*secret|sig)=[^&;\\s]",
    "authorization: ",
    "PRIVATE KEY-----",
  ].join("|"),
  "i",
);

/** No command works without these, and a password such as "postgres" can occur in them by chance. */
const ESSENTIAL_NAME = /^(?:PATH|HOME|USER|SHELL|LANG|TMPDIR|SYSTEMROOT)$/i;

/** Git's settings in the environment. Their `KEY` is a setting's name, and Git will not start with one of them missing. */
const GIT_SETTING = /^GIT_CONFIG_(?:KEY|VALUE)_\d+$/;

/** A short placeholder, a path or a plain address occurs in other variables by chance. */
const UNIQUE_VALUE = /^(?!\/|\w+:\/\/).{16}/s;

function hasCredentialName(name: string): boolean {
  const words = name.replace(/(?<=[a-z])(?=[A-Z])|[^a-zA-Z\d]/g, "_").toUpperCase();
  return CREDENTIAL_NAME.test(words) && !GIT_SETTING.test(name);
}

/**
 * The variables that a child process may inherit: all but those that look like a credential, by name or by value, and
 * those that hold a copy of one, or one of `secrets`.
 */
export function childEnvironment(
  parent: Readonly<Record<string, string | undefined>>,
  secrets: readonly string[] = [],
): Record<string, string> {
  const variables = Object.entries(parent).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const keys = variables.filter(([name, value]) => hasCredentialName(name) && UNIQUE_VALUE.test(value));
  const known = [...secrets.filter(Boolean), ...keys.map(([, value]) => value)];
  const isSafe = ([name, value]: [string, string]) =>
    ESSENTIAL_NAME.test(name) ||
    !(hasCredentialName(name) || CREDENTIAL_VALUE.test(value) || known.some((secret) => value.includes(secret)));
  const inherited = Object.fromEntries(variables.filter(isSafe));
  if (variables.some(([name]) => GIT_SETTING.test(name) && !(name in inherited))) delete inherited.GIT_CONFIG_COUNT;
  return inherited;
}
