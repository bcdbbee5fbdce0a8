export { type FollowedChat, type FollowOptions, followChat } from "../http/chat/follow.js";
