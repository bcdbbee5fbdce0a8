import fc from "fast-check";
import { expect, test } from "vitest";
import { image, PROVIDERS, text } from "../adapters/models/fixtures.js";
import { agentOn, filler, imagesIn, POISON, storedMessages, wire } from "../support/refusing-agent.js";

test("under any hidden rule the next prompt works, at a bounded cost, and the session stays whole", async () => {
  const rule = fc.oneof(
    fc.record({ size: fc.integer({ min: 14_000, max: 60_000 }) }),
    fc.record({ images: fc.integer({ min: 0, max: 5 }) }),
    fc.record({
      field: fc.constantFrom(
        "stream_options",
        "cache_control",
        "include",
        "prompt_cache_key",
        "reasoning_effort",
        "reasoning_content",
        "effort",
        "system",
      ),
    }),
    fc.record({ poison: fc.constantFrom("prompt", "result"), turn: fc.nat(3) }),
  );
  const turn = fc.record({ chars: fc.integer({ min: 20, max: 20_000 }), images: fc.nat(3) });
  const scenario = fc.tuple(
    fc.constantFrom(...PROVIDERS),
    rule,
    fc.array(turn, { minLength: 4, maxLength: 6 }),
    fc.constantFrom(400, 403, 422, 451),
  );
  const property = fc.asyncProperty(
    scenario,
    async ([provider, { size, images, field, poison, turn }, turns, status]) => {
      let refused = 0;
      const breaks = (request) =>
        (wire(request).length > size ||
          imagesIn(request) > images ||
          wire(request).includes(field ? `"${field}"` : POISON)) &&
        ++refused > 0;
      const isPoisoned = (where, at) => poison === where && at === turn;
      const outputs = turns.map(({ chars, images }, at) => [
        text(
          `${filler(chars / 2)} ${isPoisoned("result", at) ? POISON : "fine"} ${filler(chars / 2)}`.slice(0, 20_020),
        ),
        ...Array(images).fill(image()),
      ]);
      const r = await agentOn(provider, breaks, { outputs, refusal: { status, error: "Computer says no." } });
      for (const at of turns.keys()) {
        const before = r.server.requests.length;
        const outcome = await r.ask(isPoisoned("prompt", at) ? `Say ${POISON}` : `Fetch ${at}`, 1);
        expect(outcome.error?.message ?? outcome.status).toMatch(
          isPoisoned("prompt", at) ? /Computer says no/ : /^completed$/,
        );
        expect(r.server.requests.length - before).toBeLessThan(40);
      }
      const results = (await storedMessages(r)).filter(({ role }) => role === "toolResult");
      expect(results.map(({ content }) => content)).toEqual(outputs.slice(0, results.length));
      expect(r.server.requests.flatMap((request) => request.refused ?? [])).toEqual([]);
      await r.crash();
      const refusedBefore = refused;
      expect((await r.ask("Thanks")).text).toBe("done");
      if (poison || images !== undefined) expect(refused).toBe(refusedBefore);
      await r.server.close();
    },
  );
  await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 40) });
}, 200_000);
