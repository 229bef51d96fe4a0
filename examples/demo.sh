#!/usr/bin/env bash
# Trains on the example graph, serves it, and asks for facts that the graph leaves out.
# usage: examples/demo.sh FOLDER_OF_THE_PROGRAMS
set -euo pipefail
bin=$1
graph=$(dirname "$0")/geography.tsv
work=$(mktemp -d)
server=
finish() {
  if [[ $server ]]; then kill "$server" && wait "$server"; fi
  rm -rf "$work"
}
trap finish EXIT

echo "== Training on $graph"
"$bin/kgtrain" fit "$graph" --out "$work/geography.kge"

printf '\n== Serving\n'
mkfifo "$work/ready"
"$bin/kgserve" "$work/geography.kge" --listen 127.0.0.1:0 >"$work/ready" 2>"$work/log" &
server=$!
read -r _ _ address <"$work/ready" || { cat "$work/log" >&2 && exit 1; }
echo "listening on $address"

printf '\n== Asking for facts that the graph leaves out\n'
ask() {
  printf '\n$ kgctl predict %s -k 2 --rerank --explain\n' "${*//\?/\'?\'}"
  "$bin/kgctl" predict "$@" -k 2 --rerank --explain --server "$address"
}
ask Uruguay language '?'
ask Netherlands currency '?'
ask Kenya continent '?'
ask '?' member_of ASEAN

printf '\n$ kgctl discover -k 5\n'
"$bin/kgctl" discover -k 5 --server "$address"

cat <<END

== With your own TSV, CSV or RDF file of (head, relation, tail) facts

  $bin/kgtrain fit facts.csv --out facts.kge
  $bin/kgserve facts.kge &
  $bin/kgctl predict HEAD RELATION '?' --rerank --explain
END
