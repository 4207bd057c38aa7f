/** Makes what a host's batch says of one server invalid, also where it only names the server as settled. */
export function spoilReport(batch: any, uid: string, fields: object): void {
  for (const report of batch.reports ?? []) if (report.server.uid === uid) Object.assign(report, fields);
  if (!batch.settled?.some(([known]: string[]) => known === uid)) return;
  batch.settled = batch.settled.filter(([known]: string[]) => known !== uid);
  const server = { namespace: "default", name: "spoilt", pool: "", uid };
  batch.reports = [{ server, attempt: 1, phase: "running", ...fields }];
}
