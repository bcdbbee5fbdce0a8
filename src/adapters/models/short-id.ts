/** Nine letters and digits, always the same for one text: the only form of call id that every provider accepts. */
export function shortId(text: string): string {
  // Not imported, since loading it would delay every program that never sends a request.
  const { hash } = process.getBuiltinModule("node:crypto");
  return hash("sha1", text, "base64url").replace(/[-_]/g, "0").slice(0, 9);
}
