/** Not imported, since loading `node:crypto` would delay every program that never sends a request. */
export const sha1 = (text: string): string => process.getBuiltinModule("node:crypto").hash("sha1", text, "base64url");

/** Nine letters and digits, always the same for one text: the only form of call id that every provider accepts. */
export const shortId = (text: string): string => sha1(text).replace(/[-_]/g, "0").slice(0, 9);
