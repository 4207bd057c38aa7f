import { expect, test } from "vitest";
import { poolsOf } from "../../../../services/gateway/allocator/pool-directory.js";

test("a search asks a new fleet and a closing pool, and not the pool that a deleted fleet has left", () => {
  const records = {
    Fleet: [{ name: "new" }, { name: "remade" }],
    Pool: [
      { name: "closing", state: "Draining" },
      { name: "deleted", state: "Closed" },
      { name: "remade", state: "Closed" },
    ],
    GameServerSet: [],
  };
  const model: any = { list: (kind: keyof typeof records) => records[kind] };
  expect([...poolsOf(model, "default").keys()]).toEqual(["new", "remade", "closing"]);
});
