/** Plays a week of daily peaks on a HostPool, and prints what it cost and whom it served. */
import { parseArgs } from "node:util";
import { playDays, SETTINGS, type Tally } from "./daily-peaks.js";

const given = (value: string | number) => ({ type: "string", default: String(value) }) as const;
const { values } = parseArgs({
  options: {
    seed: given(1),
    hours: given(7 * 24),
    speed: given(1),
    buffer: given(SETTINGS.bufferSize),
    headroom: given(SETTINGS.headroom),
    delay: given(SETTINGS.scaleDownDelaySeconds),
  },
});

function describe({ requests, served, machineHours, leastMachineHours, machinesBought }: Tally): string {
  const cost = `${machineHours.toFixed(0)} machine-hours, ${(machineHours / leastMachineHours).toFixed(3)} times the least`;
  return `${served} of ${requests} requests served (${((100 * served) / requests).toFixed(3)}%); ${cost}; ${machinesBought} machines bought`;
}

const total = await playDays({
  seed: Number(values.seed),
  hours: Number(values.hours),
  speed: Number(values.speed),
  settings: {
    bufferSize: Number(values.buffer),
    headroom: values.headroom,
    scaleDownDelaySeconds: Number(values.delay),
  },
  onHour: (hour, soFar) => void (hour % 6 === 0 && console.log(`After ${hour} hours: ${describe(soFar)}`)),
});
console.log(`In all: ${describe(total)}`);
