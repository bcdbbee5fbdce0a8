const PROVIDERS =
  "ANTHROPIC|CLAUDE|OPENAI|AZURE_OPENAI|AZURE_AI|GEMINI|GOOGLE_GENERATIVE_AI|GOOGLE_VERTEX|GROQ|MISTRAL|XAI|DEEPSEEK|" +
  "OPENROUTER|TOGETHER|FIREWORKS|CEREBRAS|COHERE|PERPLEXITY|DEEPINFRA|MOONSHOT|DASHSCOPE|MINIMAX|ZAI|OLLAMA|VLLM|" +
  "LITELLM|AI_GATEWAY|BELAY";

const SECRET_NAME = new RegExp(
  `^(?:(?:${PROVIDERS})_(?:.*_)?(?:KEY|TOKEN|SECRET|HEADERS)|GOOGLE_API_KEY|AZURE_API_KEY|CO_API_KEY|` +
    "AWS_BEARER_TOKEN_BEDROCK|BELAY_STORE|PGPASSWORD)$",
  "i",
);

/** No command works without these, and a password such as "postgres" can occur in them by chance. */
const ESSENTIAL_NAME = /^(?:PATH|HOME|USER|SHELL|LANG|TMPDIR|SYSTEMROOT)$/i;

/** Shorter values, such as the placeholder key of a local server, occur in other variables by chance. */
const SHORTEST_REAL_KEY = 16;

/**
 * The variables that a child process may inherit: all but providers' keys, the store's address and password, and any
 * that holds a copy of those or one of `secrets`.
 */
export function childEnvironment(
  parent: Readonly<Record<string, string | undefined>>,
  secrets: readonly string[] = [],
): Record<string, string> {
  const variables = Object.entries(parent).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const keys = variables.filter(([name, value]) => SECRET_NAME.test(name) && value.length >= SHORTEST_REAL_KEY);
  const withheld = [...secrets.filter(Boolean), ...keys.map(([, value]) => value)];
  const isSafe = ([name, value]: [string, string]) =>
    ESSENTIAL_NAME.test(name) || !(SECRET_NAME.test(name) || withheld.some((secret) => value.includes(secret)));
  return Object.fromEntries(variables.filter(isSafe));
}
