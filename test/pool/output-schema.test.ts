import { AgentHarness, startPool } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";

async function poolThatSays(...replies) {
  const model = scriptedModel(replies);
  const pool = await startPool({ store: "memory", harness: (session) => AgentHarness.create({ session, model }) });
  onTestFinished(() => pool.close());
  return pool;
}

test("with a zod schema the model repairs its answer, and wait applies defaults and transforms", async () => {
  const lane = (await poolThatSays('{"cents":-1,"day":"x"}', '{"cents":5,"day":"2030-01-02"}')).lane("s");
  const outputSchema = z.object({
    cents: z.int().positive(),
    day: z.iso.date().transform((text) => new Date(text)),
    currency: z
      .string()
      .regex(/^[A-Z]{3}$/)
      .default("EUR"),
  });
  const send = () => lane.submit("Refund", { runId: "r", outputSchema });
  const parsed = { cents: 5, day: new Date("2030-01-02"), currency: "EUR" };
  expect((await (await send()).wait()).output).toEqual(parsed);
  expect((await (await send()).wait()).output, "sent again").toEqual(parsed);
  expect((await lane.run("r").wait()).output, "without the schema").toEqual({ cents: 5, day: "2030-01-02" });
});

test("an answer that a transform objects to makes wait reject", async () => {
  const lane = (await poolThatSays('"soon"')).lane("s");
  const outputSchema = z.string().transform((text) => new URL(text));
  await expect((await lane.submit("Link", { outputSchema })).wait()).rejects.toMatchObject({ code: "output_invalid" });
});

const even = z.int().refine((n) => n % 2 === 0);

test.for([
  ["refinement at its top level", z.object({ n: z.int() }).superRefine(() => {})],
  ["refinement at n", z.object({ n: even })],
  ["refinement at n", z.object({ n: even.min(2).describe("Even").optional() })],
  ["refinement at n", z.object({ n: even.transform(String) })],
  ["refinement at n", z.object({ n: z.string().transform(Number).refine(Number.isFinite) })],
  ["refinement at n", z.object({ n: z.string().check(() => {}) })],
  ["refinement at items.anyOf.0", z.array(z.union([z.lazy(() => even), z.string()]))],
  ["pipe at n", z.object({ n: z.string().transform(Number).pipe(z.number().min(1)) })],
  ["regular expression /^eur$/i at n", z.object({ n: z.string().regex(/^eur$/i) })],
  ["regular expression /^{.*}$/ at items", z.array(z.string().regex(/^{.*}$/))],
])("a check that cannot be stored is refused, and nothing is sent: a %s", async ([what, outputSchema]) => {
  const pool = await poolThatSays();
  await expect(pool.lane("s").submit("Count", { outputSchema })).rejects.toThrow(`outputSchema has a ${what}.`);
  expect((await pool.sessions()).sessions).toEqual([]);
});

test.for([
  ["a refinement", z.toJSONSchema(z.object({ n: even }))],
  ["a date", z.toJSONSchema(z.object({ n: z.date() }), { unrepresentable: "any" })],
  ["a later edit", Object.assign(z.toJSONSchema(z.object({ n: z.int(), m: z.int() })), { required: [] })],
])("what z.toJSONSchema gives is taken as the JSON Schema that it is, also with %s", async ([_, outputSchema]) => {
  const lane = (await poolThatSays('{"n":1}')).lane("s");
  expect((await (await lane.submit("Count", { outputSchema })).wait()).output).toEqual({ n: 1 });
});
