import { THINKING_LEVELS, type ThinkingLevel } from "../../core/ports/index.js";
import { type Refusal, statedWindow } from "./failure.js";
import type { WireRequest } from "./protocol.js";

/** What a request gives up because the server refused it. No catalogue knows every model, but servers say. */
export interface Concessions {
  maxTokens?: number;
  /** For each refused level, the one to ask for instead, or none. */
  levels?: { [refused in ThinkingLevel]?: ThinkingLevel | undefined };
  noImages?: boolean;
  refusedFields?: string[];
  /** Tools whose schema was refused, by wire name. */
  looseTools?: string[];
  /** The output that fits beside this request's input. */
  room?: number;
  noOutputSchema?: boolean;
  /** Signatures were refused, as happens when the account or the server changes. */
  noSignatures?: boolean;
}

type Rule = (refusal: Refusal, sent: WireRequest, made: Concessions) => Concessions | undefined;

/** With less room for output than this, it is better to compact. */
const LEAST_ROOM = 1024;

const fitBesideInput: Rule = (refusal, sent) => {
  const input = /limit: (\d+) \+|(\d+) (?:input tokens|in the messages)/.exec(refusal.details);
  const total = Number(/requested (?:about |a total of )?(\d+) tokens/.exec(refusal.details)?.[1]);
  const room = (statedWindow(refusal) ?? 0) - (input ? Number(input[1] ?? input[2]) : total - sent.maxTokens);
  return room >= LEAST_ROOM && room < sent.maxTokens ? { room } : undefined;
};

const lowerOutputLimit: Rule = ({ details }, sent) => {
  if (!/max_?(completion|output|new)?_?tokens|(output|maximum) tokens/i.test(details)) return undefined;
  const stated = /(?:> |at most |equal to |<= ?|\[1, |limit of )`?(\d{3,})|(\d{3,}) \(exclusive/.exec(details);
  const maxTokens = stated?.[1] ? Number(stated[1]) : Number(stated?.[2]) - 1;
  return maxTokens < sent.maxTokens ? { maxTokens } : undefined;
};

const loosenTool: Rule = ({ details }, { tools }, { looseTools = [] }) => {
  if (!/schema|parameters/i.test(details)) return undefined;
  const index = (/function_declarations\[(\d+)/.exec(details) ?? /tools[.[](\d+)/.exec(details))?.[1];
  const tool = tools[Number(index)] ?? tools.find(({ name }) => details.includes(`function '${name}'`));
  return tool && !looseTools.includes(tool.name) ? { looseTools: [...looseTools, tool.name] } : undefined;
};

const dropOutputSchema: Rule = ({ details }, { outputSchema }) =>
  outputSchema && /schema|grammar|(response_|text\.|output_|output |config\.)format|structured output/i.test(details)
    ? { noOutputSchema: true }
    : undefined;

const dropSignatures: Rule = ({ details }, _, { noSignatures }) =>
  !noSignatures && /invalid.{0,12}signature|encrypted.content.{0,80}(verified|decrypted)/i.test(details)
    ? { noSignatures: true }
    : undefined;

const dropField: Rule = ({ details }, { refusedFields }) => {
  const field = /(?:["'`.]|: )(max_tokens|stream_options|include|summary)\b/.exec(details)?.[1];
  const unwanted = /unsupported|not support|unknown|unrecogni[sz]ed|not permitted|not allowed|extra_forbid/i;
  if (!field || refusedFields.includes(field) || !unwanted.test(details)) return undefined;
  return { refusedFields: [...refusedFields, field] };
};

const changeLevel: Rule = ({ details, message }, { thinkingLevel: refused }, { levels = {} }) => {
  const aboutLevel = /effort|(thinking|reasoning).{0,40}support|support.{0,40}(thinking|reasoning)/i;
  if (!refused || !aboutLevel.test(details)) return undefined;
  const listed = /(?:supported (?:values|levels)|one of|should be)(.*)/i.exec(message)?.[1];
  const fallback = refused === "xhigh" || refused === "max" ? "high" : "";
  const words: string[] = (listed ?? fallback).replace("none", "off").match(/\w+/g) ?? [];
  const distance = (level: ThinkingLevel) =>
    Math.abs(THINKING_LEVELS.indexOf(level) - THINKING_LEVELS.indexOf(refused));
  const open = THINKING_LEVELS.filter((level) => words.includes(level) && level !== refused && !(level in levels));
  // Of two levels equally near, the higher wins, so that a little thinking never becomes none.
  return { levels: { ...levels, [refused]: open.reverse().sort((a, b) => distance(a) - distance(b))[0] } };
};

const RULES = [lowerOutputLimit, loosenTool, dropOutputSchema, dropSignatures, dropField, changeLevel];
const NO_IMAGES =
  /image(_url| inputs?|s) (is|are) (not|only) supported|not support (images|image input|vision)|that support image input|not a multimodal/i;

/** A further concession that answers a refusal, if there is one. A refused request costs nothing. */
export function concede(refusal: Refusal, sent: WireRequest, made: Concessions): Concessions | undefined {
  // llama.cpp says this with a 500, and OpenRouter with a 404.
  if (!made.noImages && NO_IMAGES.test(refusal.details)) return { noImages: true };
  if (refusal.status !== 400 && refusal.status !== 422) return undefined;
  const rules = statedWindow(refusal) ? [fitBesideInput] : RULES;
  return rules.map((rule) => rule(refusal, sent, made)).find(Boolean);
}

/** The concessions that hold for the model's later requests too. */
export function lasting({ maxTokens, levels, noImages, refusedFields, looseTools }: Concessions): Concessions {
  return { maxTokens, levels, noImages, refusedFields, looseTools };
}

/** The level to ask for when `wanted` is wanted. */
export function allowedLevel(wanted: ThinkingLevel | undefined, made: Concessions): ThinkingLevel | undefined {
  return wanted && made.levels && wanted in made.levels ? allowedLevel(made.levels[wanted], made) : wanted;
}
