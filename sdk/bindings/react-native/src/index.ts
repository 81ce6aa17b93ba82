export { Conversation, type Tool } from "./conversation";
export { NopalError, type Status } from "./errors";
export { imagePart, pixelsPart, recordingPart } from "./parts";
export { Captioner, Index, Model, Runtime, Session } from "./resources";
export type * from "./schema";
