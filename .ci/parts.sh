# Runs the parts of a script side by side.
declare -A parts=()

# start NAME COMMAND... runs it in the background, where it may start parts of its own.
start() {
  (
    parts=()
    began=$SECONDS
    "${@:2}"
    echo "$1: $((SECONDS - began)) s"
  ) &
  parts[$!]=$1
}

# Waits for every part, also after one has failed, and then fails if any did.
finish() {
  local part status=0
  for part in "${!parts[@]}"; do
    wait "$part" || { status=1 && echo "${parts[$part]} failed" >&2; }
  done
  parts=()
  return $status
}
