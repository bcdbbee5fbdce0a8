import { estimateText } from "../compaction/estimate.js";
import { ASSUMED_WINDOW, contextTokens, shareWindow } from "../compaction/window.js";
import type { Drive } from "./drive.js";

/** What the lane's next request would be made of, apart from its messages, and how large it would be. */
export async function planRequest(drive: Drive) {
  const { runtime, journal, op, profile, model } = drive;
  const { context, lane } = journal;
  const { contextWindow } = await runtime.models.describe(model);
  const window = Math.min(contextWindow ?? ASSUMED_WINDOW, op.contextWindow ?? Number.POSITIVE_INFINITY);

  const base = profile.systemPrompt;
  const outputSchema = op.intent.kind === "run" ? op.intent.outputSchema : undefined;
  const systemPrompt = [
    typeof base === "string" ? base : await drive.consult("systemPrompt", () => base({ lane })),
    profile.skillList,
    outputSchema && `Give your final answer as JSON alone, valid under this schema:\n${JSON.stringify(outputSchema)}`,
  ].reduce<string>((text, part) => (text && part ? `${text}\n\n${part}` : text || part || ""), "");

  const offer = profile.toolbox.offer(context.settings.activeTools);
  const fixedTokens = estimateText(systemPrompt) + offer.tokens;
  const shares = shareWindow(window, fixedTokens, runtime.options.compaction);
  context.trim({ shedImages: journal.state.shedImages, limits: runtime.options.autoCompact ? shares : undefined });
  return {
    model,
    systemPrompt,
    outputSchema,
    tools: offer.specs,
    window,
    windowIsKnown: contextWindow !== undefined || op.contextWindow !== null,
    shares,
    fixedTokens,
    tokens: contextTokens(context, fixedTokens),
  };
}

export type Plan = Awaited<ReturnType<typeof planRequest>>;
