import type { Socket } from "node:net";

/** Speaks one JSON object a line over the socket, and returns the function that sends. */
export function jsonLines<Incoming, Outgoing>(
  socket: Socket,
  receive: (message: Incoming) => void,
): (message: Outgoing) => void {
  let partial = "";
  socket.setEncoding("utf8");
  // Every error is followed by "close", which both ends act on.
  socket.on("error", () => {});
  socket.on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) receive(JSON.parse(line) as Incoming);
  });
  return (message) => {
    if (socket.writable) socket.write(`${JSON.stringify(message)}\n`);
  };
}
