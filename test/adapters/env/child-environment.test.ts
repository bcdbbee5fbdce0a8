import { expect, it } from "vitest";
import { childEnvironment } from "../../../src/adapters/env/child-environment.js";

it.each(
  `ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS OPENAI_ADMIN_KEY BELAY_STORE PGPASSWORD openai_api_key
   AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK GITHUB_TOKEN GH_PAT MYSQL_PWD DB_PASS
   npm_config__authToken npm_config__auth stripeKey SENTRY_DSN SLACK_WEBHOOK_URL DOCKER_AUTH_CONFIG SSHPASS API_KEY2
   AZURE_STORAGE_CONNECTION_STRING GOOGLE_APPLICATION_CREDENTIALS OTEL_EXPORTER_OTLP_HEADERS`.split(/\s+/),
)("withholds %s", (name) => {
  expect(childEnvironment({ [name]: "x", OTHER: "x" })).toEqual({ OTHER: "x" });
});

it.each([
  "postgres://me:hunter2@db/app",
  "redis://:hunter2@cache",
  "amqp://me:a/b@queue",
  "--index https://me:hunter2@index/simple",
  "https://0123456789abcdef01234567@git/repo",
  "jdbc:postgresql://db/app?user=me&password=hunter2",
  "host=db password=hunter2",
  "-----BEGIN RSA PRIVATE KEY-----\nabc",
])("withholds the value %j under any name", (value) => {
  expect(childEnvironment({ SETTING: value })).toEqual({});
});

it("keeps what only resembles a credential", () => {
  const names =
    "PWD OLDPWD SSH_AUTH_SOCK GIT_AUTHOR_NAME MAX_TOKENS TOKENIZERS_PARALLELISM KEYMAP GIT_ASKPASS PYTHONPATH";
  const parent = {
    ...Object.fromEntries(names.split(" ").map((name) => [name, "x"])),
    DATABASE_URL: "postgres://me@db:5432/app",
    REGISTRY: "http://localhost:4873/@scope",
    REMOTE: "ssh://git@host/repo",
  };
  expect(childEnvironment(parent)).toEqual(parent);
});

it("withholds a copy of a key or a secret under any name, but not of a key's path", () => {
  const key = "sk-0123456789abcdef";
  const parent = { OPENAI_API_KEY: key, FLAGS: `-k ${key}`, NOTE: "hunter2", KEY_DIR: "/home/me/projects" };
  const kept = { VIRTUAL_ENV: "/home/me/projects/venv" };
  expect(childEnvironment({ ...parent, ...kept }, ["hunter2", ""])).toEqual(kept);
});

it("keeps the PATH when a weak password occurs in it", () => {
  const parent = { PATH: "/usr/lib/postgresql/bin", OPENAI_BASE_URL: "http://localhost" };
  expect(childEnvironment(parent, ["postgres"])).toEqual(parent);
});

it("gives Git all of its settings, or switches them off", () => {
  const parent = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "http.proxy", GIT_CONFIG_VALUE_0: "http://proxy" };
  expect(childEnvironment(parent)).toEqual(parent);
  expect(childEnvironment({ ...parent, GIT_CONFIG_VALUE_0: "http://a:b@proxy" })).not.toHaveProperty(
    "GIT_CONFIG_COUNT",
  );
});
