import { z } from "zod";
import { intOrString, noted, text, texts, whole } from "./fields.js";

// Nothing here is required: what a host cannot make sense of, it refuses.

export const httpGetSchema = noted(
  z
    .object({
      host: text,
      path: text,
      scheme: text,
      port: intOrString,
      httpHeaders: z.array(z.object({ name: text, value: text }).partial()),
    })
    .partial(),
  { zeroIsBlank: true },
);
export type HttpGet = z.infer<typeof httpGetSchema>;

export const probeSchema = noted(
  z
    .object({
      exec: z.object({ command: texts }).partial(),
      httpGet: httpGetSchema,
      tcpSocket: z.object({ host: text, port: intOrString }).partial(),
      grpc: z.object({ service: text, port: whole }).partial(),
      initialDelaySeconds: whole,
      timeoutSeconds: whole,
      periodSeconds: whole,
      successThreshold: whole,
      failureThreshold: whole,
      terminationGracePeriodSeconds: whole,
    })
    .partial(),
  { zeroIsBlank: true },
);
export type Probe = z.infer<typeof probeSchema>;

export const containerPortsSchema = noted(
  z.array(z.object({ name: text, hostIP: text, protocol: text, containerPort: whole, hostPort: whole }).partial()),
  { zeroIsBlank: true },
);
