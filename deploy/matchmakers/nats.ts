// Takes one server over NATS, from a running `stadion dev`:
//   npx tsx deploy/matchmakers/nats.ts FLEET [MATCH_ID]
// Run it twice with one match id, and the second run gets the same server.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { connect } from "stadion";

const [fleet = "example", matchId = randomUUID()] = process.argv.slice(2);
const endpoints = JSON.parse(readFileSync(`${process.env.STADION_DATA ?? ".stadion"}/endpoints.json`, "utf8"));

// In production: connect({ servers, token, tls: { caFile } }), with the token of an allocator credential.
const stadion = await connect(endpoints.nats);
try {
  const allocation = await stadion.allocate({
    fleet,
    requestId: matchId,
    waitSeconds: 10,
    metadata: { annotations: { "example.com/match": matchId } },
  });
  if (allocation.state === "Allocated") {
    console.log(`${allocation.gameServerName} is at ${allocation.address}:${allocation.ports[0]?.port}`);
  } else {
    console.error(`no server: ${allocation.reason}`);
    process.exitCode = 1;
  }
} finally {
  await stadion.close();
}
