#!/bin/sh
# Fetches Apache Kafka into the repository's ignored .kafka folder, and runs its broker and its tools.
set -eu

recipe=$(cd "$(dirname "$0")" && pwd)
home=$(cd "$recipe/../.." && pwd)/.kafka

# The flags that Kafka's kafka-run-class.sh gives every JVM.
performance=${KAFKA_JVM_PERFORMANCE_OPTS:--server -XX:+UseG1GC -XX:MaxGCPauseMillis=20 \
-XX:InitiatingHeapOccupancyPercent=35 -XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15 -Djava.awt.headless=true}

usage() {
	cat >&2 <<'USAGE'
usage: kafka.sh fetch                         download Kafka with Maven, unless it is there already
       kafka.sh start [PORT] [KEY=VALUE]...   run an empty broker on 127.0.0.1:PORT (9092) until interrupted;
                                              its controller takes PORT+1, and its data is deleted at the end
       kafka.sh run CLASS [ARG]...            run a tool, such as ProducerPerformance or DumpLogSegments
USAGE
	exit 2
}

fail() {
	echo "kafka.sh: $1" >&2
	exit 1
}

need_java() {
	advice="install a JDK (Debian: apt install openjdk-17-jdk-headless; macOS: brew install openjdk@17)"
	major=$(java -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p') || true
	[ -n "$major" ] || fail "Kafka needs Java 17 or later, and none was found: $advice"
	[ "$major" -ge 17 ] || fail "Kafka needs Java 17 or later, and this one is older: $advice"
}

# The copy of pom.xml is written last, so it marks a complete download of that very version.
fetch() {
	need_java
	cmp -s "$recipe/pom.xml" "$home/fetched.xml" && return
	command -v mvn >/dev/null || fail "fetching Kafka needs Maven (Debian: apt install maven; macOS: brew install maven)"
	echo "kafka.sh: fetching Kafka into .kafka/libs" >&2
	rm -rf "$home/libs" "$home/fetched.xml"
	mvn --batch-mode --quiet --file "$recipe/pom.xml" dependency:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$home/libs" >&2
	cp "$recipe/pom.xml" "$home/fetched.xml"
}

# exec_java DEFAULT_HEAP CLASS [ARG]... replaces this shell with the JVM.
exec_java() {
	heap=${KAFKA_HEAP_OPTS:-$1}
	shift
	# shellcheck disable=SC2086 # Both variables hold several flags.
	exec java $heap $performance -Dlog4j2.configurationFile="$recipe/log4j2.properties" -cp "$home/libs/*" "$@"
}

start() {
	port=9092
	case ${1:-=} in
	*=*) ;;
	*[!0-9]* | 0*) usage ;;
	*) port=$1 && shift ;;
	esac
	for setting; do
		case $setting in ?*=*) ;; *) usage ;; esac
	done
	fetch

	data=$(mktemp -d "$home/broker-$port.XXXXXX")
	broker=
	trap 'rm -rf "$data"' EXIT
	trap '[ -z "$broker" ] || { kill "$broker" 2>/dev/null; wait "$broker" || true; }; exit 0' INT TERM HUP
	# Only what one broker on loopback needs. Everything else is Kafka's default.
	{
		cat <<SETTINGS
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$((port + 1))
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:$((port + 1))
log.dirs=$data/logs
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
SETTINGS
		printf '%s\n' "$@"
	} >"$data/server.properties"

	cluster=$(exec_java -Xmx256M kafka.tools.StorageTool random-uuid)
	(exec_java -Xmx256M kafka.tools.StorageTool format --cluster-id="$cluster" --config "$data/server.properties") >&2
	# The heap is that of kafka-server-start.sh.
	exec_java "-Xmx1G -Xms1G" kafka.Kafka "$data/server.properties" &
	broker=$!
	wait "$broker"
}

run() {
	[ $# -gt 0 ] || usage
	class=$1
	shift
	fetch
	case $class in
	*.*) ;;
	*) class=org.apache.kafka.tools.$class ;;
	esac
	# The heap is that of kafka-producer-perf-test.sh.
	exec_java -Xmx512M "$class" "$@"
}

command=${1:-}
[ $# -eq 0 ] || shift
case $command in
fetch) fetch ;;
start) start "$@" ;;
run) run "$@" ;;
*) usage ;;
esac
