const LENGTH = 300;

/** The start of a text whose whole is in the transcript. */
export function brief(text: string | undefined): string | undefined {
  return text && text.length > LENGTH ? `${text.slice(0, LENGTH).toWellFormed()}…` : text;
}
