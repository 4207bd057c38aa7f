import type {
  ApiCreate,
  ApiDelete,
  ApiUpdate,
  RecordFound,
  ServerMessage,
  Wake,
} from "../../protocol/messages/index.js";
import type { Delivered } from "../env.js";

export type ServerEvent = Delivered<ServerMessage | ApiCreate | ApiUpdate | ApiDelete | RecordFound | Wake>;
