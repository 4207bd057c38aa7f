#!/usr/bin/env bash
# enclose.sh FOLDER runs the commands on its input in network, mount and cgroup namespaces of their own. When that
# input ends, as it does if the test is killed, it ends all that they started, and removes their cgroups and the folder.
# They keep the machine's pids, since the agent looks a container up by the pid that its engine gives.
set -euo pipefail
folder=$1

# For each hierarchy: its controllers ("-" for version 2), our cgroup in it, and where it is mounted.
hierarchies() {
  while IFS=: read -r _ controllers own; do
    filter=(--types cgroup2)
    [ -z "$controllers" ] || filter=(--types cgroup --options "$controllers")
    if mounted=$(findmnt --noheadings --first-only --output TARGET "${filter[@]}"); then
      echo "${controllers:--} $own $mounted"
    fi
  done </proc/self/cgroup
}

if [ "${2:-}" = inside ]; then
  # Mounted again, each hierarchy begins at our cgroup, so an engine can make nothing outside it.
  while read -r controllers _ mounted; do
    umount --lazy "$mounted"
    if [ "$controllers" = - ]; then mount -t cgroup2 cgroup2 "$mounted"; else mount -t cgroup -o "$controllers" cgroup "$mounted"; fi
  done <<<"$(hierarchies)"
  # Engines write to these, whatever their flags say.
  for fixed in /run /var/lib /var/tmp; do mount -t tmpfs -o size=2g,mode=755 tmpfs "$fixed"; done
  # As under systemd. The mounts were made private first, so nothing reaches the machine's.
  mount --make-rshared /
  ip link set lo up
  exec bash -s
fi

groups=()
while read -r _ own mounted; do groups+=("$mounted$own/$(basename "$folder")"); done <<<"$(hierarchies)"

clean_up() {
  for group in "${groups[@]}"; do
    for _ in {1..600}; do
      for pid in $(find "$group" -name cgroup.procs -exec cat {} +); do kill -KILL "$pid" || true; done
      if [ ! -d "$group" ] || find "$group" -depth -type d -delete; then break; fi
      sleep 0.1
    done
  done
  rm -rf "$folder"
}
trap clean_up EXIT

(
  for group in "${groups[@]}"; do
    mkdir "$group"
    for setting in cpuset.cpus cpuset.mems; do
      [ ! -e "$group/$setting" ] || cat "$group/../$setting" >"$group/$setting"
    done
    echo "$BASHPID" >"$group/cgroup.procs"
  done
  echo "$BASHPID" >"$folder/pid"
  exec unshare --net --mount --cgroup bash "$0" "$folder" inside
)
