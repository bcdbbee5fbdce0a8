export { type AiSdkLanguageModel, type AiSdkOptions, aiSdkModel } from "../adapters/models/ai-sdk/model.js";
