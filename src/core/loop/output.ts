import type { Effects } from "../effects/effects.js";
import { GaveUp } from "../effects/interruptions.js";
import { AgentHarnessError, err, type Json, messageOf, ok, parseExactJson, type Result } from "../ports/index.js";
import type { Outcome } from "../session/records.js";
import type { Journal } from "../state/journal.js";
import { addMessages } from "../state/queues.js";
import { toMessages } from "../values/input.js";
import { toJson } from "../values/json.js";
import type { CompiledSchema } from "../values/schema.js";

const MAX_REPAIRS = 2;

async function readAnswer(text: string, schema: CompiledSchema): Promise<Result<Json, string>> {
  let answer: Json;
  try {
    const fenced = /^```(?:json)?[ \t]*\r?\n(.*?)^```/ims.exec(text);
    answer = toJson(parseExactJson(fenced?.[1] ?? text));
  } catch (problem) {
    return err(`It is not JSON: ${messageOf(problem)}`);
  }
  const parsed = await schema.parse(answer);
  return parsed.ok ? ok(answer) : parsed;
}

/** The last reply as the run's output. If it does not fit, the model is asked to repair it, and there is none yet. */
export async function takeOutput(journal: Journal, effects: Effects, schema: CompiledSchema) {
  const { op } = journal;
  const answer = await effects.wait(() => readAnswer(op.lastReply?.text ?? "", schema));
  if (answer.ok) return { output: answer.value };
  if (op.stopped || op.repairs >= MAX_REPAIRS) {
    throw new GaveUp(new AgentHarnessError("output_invalid", `The answer does not fit outputSchema.\n${answer.error}`));
  }
  journal.record({ type: "output_rejected" });
  addMessages(
    journal,
    toMessages(`That answer does not fit the schema.\n${answer.error}\nSend the corrected JSON alone.`),
  );
  return undefined;
}

/** What is stored is JSON. A schema's defaults and transforms apply on the way out. */
export async function withParsedOutput(outcome: Outcome, schema: CompiledSchema | undefined): Promise<Outcome> {
  const parsed = outcome.output === undefined ? undefined : await schema?.parse(outcome.output as Json);
  if (!parsed) return outcome;
  if (parsed.ok) return { ...outcome, output: parsed.value };
  // A process that had only the JSON Schema finished the run, and could not apply a refinement.
  throw new AgentHarnessError("output_invalid", `The stored answer does not fit outputSchema.\n${parsed.error}`);
}
