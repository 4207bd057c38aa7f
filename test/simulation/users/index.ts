import type { Stage } from "../stage.js";
import { Administrators } from "./administrators.js";
import { Api } from "./api.js";
import { Games } from "./games.js";
import { Matchmakers } from "./matchmakers.js";
import { Operator } from "./operator.js";

export interface Users {
  api: Api;
  matchmakers: Matchmakers;
  games: Games;
  operator: Operator;
  administrators: Administrators;
}

export function usersOf(stage: Stage): Users {
  const api = new Api(stage);
  return {
    api,
    matchmakers: new Matchmakers(stage),
    games: new Games(stage),
    operator: new Operator(stage, api),
    administrators: new Administrators(stage, api),
  };
}
