#!/usr/bin/env bash
# A cluster on one machine, all on loopback: Redis, PostgreSQL, two workers and the UI. Ctrl-C stops it.
#
#   examples/cluster/start.sh CITY [UI_PORT]
#
# CITY's city.toml needs the section in cluster.toml, beside this script. Redis and PostgreSQL take the two ports after
# the UI's, and their data lasts only as long as the script. Needs Debian's redis-server and postgresql.
set -euo pipefail
city=${1:?Name the folder of a city.}
port=${2:-3000}
postgres=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
scratch=$(mktemp -d)
password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
export BROKER="redis://:$password@127.0.0.1:$((port + 1))/0"
export STORAGE="postgresql://arterial:$password@127.0.0.1:$((port + 2))/postgres"

# PostgreSQL will not run as root.
as_postgres() { if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi; }

stop() {
  trap '' INT TERM
  kill "${arterial_pids[@]}" 2>/dev/null || true
  wait "${arterial_pids[@]}" 2>/dev/null || true
  as_postgres "$postgres/pg_ctl" --silent -D "$scratch/postgres" -m fast stop || true
  kill $(jobs -p) 2>/dev/null || true
  rm -rf "$scratch"
}
arterial_pids=()
trap stop EXIT
trap exit INT TERM

printf '%s' "$password" >"$scratch/password"
[ "$(id -u)" != 0 ] || chown -R postgres "$scratch"
as_postgres "$postgres/initdb" -D "$scratch/postgres" -U arterial -A scram-sha-256 --pwfile "$scratch/password" -E UTF8 --locale C --no-sync >/dev/null
as_postgres "$postgres/pg_ctl" --silent -D "$scratch/postgres" -l "$scratch/postgres.log" -w start \
  -o "-h 127.0.0.1 -p $((port + 2)) -k $scratch"

printf 'bind 127.0.0.1\nport %s\nrequirepass %s\nsave ""\nloglevel warning\n' $((port + 1)) "$password" >"$scratch/redis.conf"
redis-server "$scratch/redis.conf" --dir "$scratch" >/dev/null &

for name in one two; do
  arterial worker "$city" --name "$name" &
  arterial_pids+=($!)
  echo "Worker $name has process $!."
done
arterial ui "$city" --port "$port" &
arterial_pids+=($!)
wait $!
