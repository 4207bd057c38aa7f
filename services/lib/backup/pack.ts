import {
  BATCH_BYTES_MAX,
  BATCH_CHANGES_MAX,
  encodeChange,
  type StoredRecord,
} from "../../../protocol/records/index.js";

/** Encodes the records in groups that each fit a batch. There is always a first group, if only an empty one. */
export function* packRecords(records: Iterable<StoredRecord>): Generator<Uint8Array[]> {
  let rows: Uint8Array[] = [];
  let bytes = 0;
  for (const record of records) {
    const row = encodeChange(record);
    if (rows.length === BATCH_CHANGES_MAX || (rows.length > 0 && bytes + row.length > BATCH_BYTES_MAX)) {
      yield rows;
      [rows, bytes] = [[], 0];
    }
    rows.push(row);
    bytes += row.length;
  }
  yield rows;
}
