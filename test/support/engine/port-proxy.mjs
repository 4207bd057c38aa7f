// Runs inside a container's network. It is handed sockets that were bound outside, and forwards what they receive.
import { createSocket } from "node:dgram";
import { connect } from "node:net";

process.on("disconnect", () => process.exit());
process.on("message", ({ port, protocol }, outside) => {
  if (protocol === "tcp") {
    outside.on("connection", (player) => {
      const game = connect(port, "127.0.0.1").on("error", () => player.destroy());
      player
        .on("error", () => game.destroy())
        .pipe(game)
        .pipe(player);
    });
  } else {
    outside.on("message", (datagram, player) => {
      const game = createSocket("udp4", (answer) => outside.send(answer, player.port, player.address));
      game.send(datagram, port, "127.0.0.1");
      setTimeout(() => game.close(), 30_000);
    });
  }
  process.send("forwarding");
});
