#!/bin/sh
# Fetches Apache Kafka into the repository's ignored .kafka folder, and runs its broker and its tools.
# The recipe is the Go package beside this script. Run it without arguments for its usage.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
# Not `go run`, which would not pass signals on.
go build -C "$root" -buildvcs=false -o .tools/kafka ./experiments/kafka/tool
exec "$root/.tools/kafka" "$root/.kafka" "$@"
