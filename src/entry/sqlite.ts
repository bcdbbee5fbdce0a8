export { sqliteStorage } from "../adapters/storage/sqlite/storage.js";
