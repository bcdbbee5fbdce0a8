/** How something stands, which is shown by a colour and a sign. */
export type Tone = "good" | "warn" | "bad" | "active" | "neutral";

/** A state in a word or two. */
export interface Standing {
  label: string;
  tone: Tone;
}
