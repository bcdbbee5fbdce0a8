export { jsonlStorage } from "../adapters/storage/jsonl/storage.js";
