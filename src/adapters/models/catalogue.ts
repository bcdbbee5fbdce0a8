import type { Tokens } from "./draft.js";

/** US dollars for a million tokens. Cached tokens cost as much as other input unless they have a price. */
export interface Price {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** Whose prices apply: a provider's, or those of whoever serves an address. */
export type CatalogueKey = { providerId: string } | { providerApiUrl: string };

/** What a server says of one of its models. */
export interface ServedFigures {
  contextWindow?: number;
  price?: Price;
}

/** What is known of a model. */
export interface Listing {
  contextWindow?: number;
  /** Absent when the price is unknown. */
  cost?(tokens: Tokens, how: { deferred: boolean; searches?: number }): number | null;
}

/** What is known of a model: by the user, else by the bundled catalogue, else by its server. */
export async function lookUp(
  id: string,
  key: CatalogueKey,
  given: ServedFigures,
  askServer: () => Promise<ServedFigures | undefined>,
): Promise<Listing> {
  const found = await listed(id, key);
  const known = given.contextWindow ?? found.contextWindow;
  const served = known ? undefined : await askServer();
  const listing = { ...found, contextWindow: known ?? served?.contextWindow };
  const price = given.price ?? (found.cost ? undefined : served?.price);
  if (!price) return listing;
  const { input, output, cacheRead = input, cacheWrite = input } = price;
  const cost = (used: Tokens) =>
    (used.input * input + used.output * output + used.cacheRead * cacheRead + used.cacheWrite * cacheWrite) / 1e6;
  return { ...listing, cost };
}

async function listed(id: string, key: CatalogueKey): Promise<Listing> {
  // No listed provider serves plain HTTP, so a local server is spared the load.
  if ("providerApiUrl" in key && !key.providerApiUrl.startsWith("https:")) return {};
  const { calcPrice, findProvider } = await import("@pydantic/genai-prices");
  const providerId = findProvider(key)?.id;
  const found = providerId && calcPrice({ input_tokens: 1 }, id, { providerId });
  if (!found) return {};
  const contextWindow = found.model.context_window;
  // The catalogue gives 0 for a model that it lists without a price.
  if (found.total_price === 0) return { contextWindow };
  return {
    contextWindow,
    cost({ input, output, cacheRead, cacheWrite }, { deferred, searches }) {
      const usage = {
        input_tokens: input + cacheRead + cacheWrite,
        output_tokens: output,
        cache_read_tokens: cacheRead,
        cache_write_tokens: cacheWrite,
        ...(searches && { web_searches: searches }),
      };
      // Anthropic's deferred requests are batches, which cost less. OpenAI's background responses do not.
      const priceContext = deferred && providerId === "anthropic" ? { processing: "batch" } : undefined;
      return calcPrice(usage, id, { providerId, priceContext })?.total_price ?? null;
    },
  };
}
