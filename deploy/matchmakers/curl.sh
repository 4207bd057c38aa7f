#!/bin/sh
# Takes one server over REST, from a running `stadion dev`:
#   deploy/matchmakers/curl.sh FLEET [MATCH_ID]
# In production, set ALLOCATOR to the https address and add --cacert, with --cert and --key or a bearer token.
fleet=${1:-example}
match=${2:-match-$(date +%s)-$$}

# The Idempotency-Key makes the retries safe: however many arrive, they take one server.
exec curl --silent --show-error --fail-with-body --retry 3 --write-out '\n' \
  --header "Idempotency-Key: $match" \
  --header "Stadion-Wait-Seconds: 10" \
  --data "{\"namespace\": \"default\", \"gameServerSelectors\": [{\"matchLabels\": {\"agones.dev/fleet\": \"$fleet\"}}]}" \
  "${ALLOCATOR:-http://127.0.0.1:9080}/gameserverallocation"
