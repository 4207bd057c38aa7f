import ElkApi, { type ELK, type ELKConstructorArguments } from "elkjs/lib/elk-api.js";
import { useEffect, useState } from "preact/hooks";
import type { ChartState } from "../../../protocol/chart.js";
import { messageOf } from "../../../protocol/errors.js";
import { ASSETS_ROOT } from "../../../protocol/console.js";
import { layOut, type Drawing } from "./layout.js";

/** As in chart.css. */
const FONTS = { name: "600 15px Inter", line: "400 14px Inter" };

// The package's types describe an ES module, and its code is CommonJS.
const Elk = ElkApi as unknown as new (options: ELKConstructorArguments) => ELK;
let elk: ELK | undefined;
const drawings = new Map<string, Promise<Drawing>>();

async function draw(chart: ChartState, isDetailed: boolean, isCounted: boolean): Promise<Drawing> {
  const worker = (elk ??= new Elk({ workerUrl: `${ASSETS_ROOT}/layout-worker.js` }));
  await document.fonts.load(FONTS.name).catch(() => {});
  const ruler = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
  ruler.textRendering = "geometricPrecision";
  function measure(text: string, style: keyof typeof FONTS): number {
    ruler.font = `${FONTS[style]}, system-ui, sans-serif`;
    return ruler.measureText(text).width;
  }
  return layOut(chart, { isDetailed, isCounted, measure }, (graph) => worker.layout(graph));
}

type Outcome = { drawing?: Drawing; problem?: string };

/** Laid out in a worker, once for each definition. */
export function useDrawing(chart: ChartState, isDetailed: boolean, isCounted: boolean): Outcome {
  const [result, setResult] = useState<Outcome>({});
  useEffect(() => {
    let isWanted = true;
    const key = JSON.stringify([chart, isDetailed, isCounted]);
    const pending = drawings.get(key) ?? draw(chart, isDetailed, isCounted);
    drawings.set(key, pending);
    pending.then(
      (drawing) => isWanted && setResult({ drawing }),
      (error: unknown) => isWanted && setResult({ problem: messageOf(error) }),
    );
    return () => void (isWanted = false);
  }, [chart, isDetailed, isCounted]);
  return result;
}
