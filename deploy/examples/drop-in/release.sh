#!/bin/sh
# A CI job that ships the drop-in game, and exits with 0 only if it has. It needs jq, Node.js and a deployer's credential.
#   release.sh [MANIFEST]
set -eu
here=$(dirname "$0")
fleet=drop-in

# Every later command names this revision, so none acts on the build of another job.
applied=$(stadion apply -f "${1:-$here/fleet.yaml}" -o json)
revision=$(printf %s "$applied" | jq '.items[] | select(.kind == "Fleet").status.currentRevision')
stadion rollout status $fleet --revision "$revision" --until-paused --timeout 10m

# A first or an unchanged build has no preview.
if [ "$(stadion get fleet $fleet -o json | jq .status.previewRevision)" = "$revision" ]; then
  server=$(stadion allocate $fleet --preview -l "stadion.dev/revision=$revision" -o json)
  field() { printf %s "$server" | jq -r ".status.$1"; }
  if node "$here/smoke-test.js" "$(field address)" "$(field 'ports[0].port')"; then
    verb="promote --expect-state AwaitingPromotion"
  else
    verb=abort
  fi
  # Nobody plays on the tested server, so nothing else would end it.
  stadion delete gameserver "$(field gameServerName)" --ignore-not-found
  stadion rollout $verb $fleet --expect-revision "$revision"
fi
stadion rollout status $fleet --revision "$revision" --timeout 10m
