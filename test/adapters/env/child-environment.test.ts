import { expect, it } from "vitest";
import { childEnvironment } from "../../../src/adapters/env/child-environment.js";

it.each(
  `ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_CUSTOM_HEADERS
   BELAY_API_KEY BELAY_STORE PGPASSWORD GEMINI_API_KEY GOOGLE_API_KEY OPENROUTER_API_KEY openai_api_key`.split(/\s+/),
)("withholds %s", (name) => {
  expect(childEnvironment({ [name]: "x", OTHER: "x" })).toEqual({ OTHER: "x" });
});

it("withholds a copy of a key or a secret under any name", () => {
  const key = "sk-0123456789abcdef";
  const parent = { OPENAI_API_KEY: key, AUTH: `Bearer ${key}`, DATABASE_URL: "postgres://me:hunter2@db", CI: "1" };
  expect(childEnvironment(parent, ["hunter2", ""])).toEqual({ CI: "1" });
});

it("keeps the PATH when a weak password occurs in it", () => {
  const parent = { PATH: "/usr/lib/postgresql/bin", OPENAI_BASE_URL: "http://localhost" };
  expect(childEnvironment(parent, ["postgres"])).toEqual(parent);
});
