import { serveWeb } from "./web-server.js";

/** EC2's metadata service on loopback, with IMDSv2 required, until the test ends. */
export async function serveMetadata() {
  const service = { url: "", token: "first", notice: undefined as object | undefined, requests: 0, answered: 0 };
  service.url = await serveWeb((response, _body, { method, url, headers }) => {
    service.requests++;
    if (method === "PUT" && url === "/latest/api/token")
      return response.writeHead(headers["x-aws-ec2-metadata-token-ttl-seconds"] ? 200 : 400).end(service.token);
    if (headers["x-aws-ec2-metadata-token"] !== service.token) return response.writeHead(401).end();
    service.answered++;
    const notice = url === "/latest/meta-data/spot/instance-action" && service.notice;
    response.writeHead(notice ? 200 : 404).end(notice ? JSON.stringify(notice) : "Not Found");
  });
  return service;
}
