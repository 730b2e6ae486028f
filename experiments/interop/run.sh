#!/bin/sh
# Installs Kafka's clients into the repository's ignored .tools folder, and tests Millrace with them.
set -eu

suite=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$suite/../.." && pwd)
tools=$root/.tools/interop

usage() {
	cat >&2 <<'USAGE'
usage: run.sh [PART]... [GO TEST FLAG]...
parts: clients    every client produces, consumes in a group and reads what the others wrote
       tools      Kafka's administration and performance tools
       streams    a Kafka Streams word count, while brokers and the application are killed
       security   Java, librdkafka and franz-go by each mechanism, and Kafka's tools for ACLs and users
       schemas    Confluent's Avro serializer and franz-go's registry client
       franz-go   franz-go's own tests, against one broker and against three
       install    only install what the others need
Without a part, it runs all of them.
USAGE
	exit 2
}

say() { echo "run.sh: $1" >&2; }

# need PACKAGE COMMAND... installs a Debian package, unless the command succeeds already.
need() {
	package=$1
	shift
	"$@" >/dev/null 2>&1 && return
	if [ "$(id -u)" -ne 0 ] || ! command -v apt-get >/dev/null; then
		say "'$*' failed: install $package (Debian: sudo apt-get install $package)"
		exit 1
	fi
	say "installing $package"
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$package" >&2
}

install_kafka() {
	need default-jdk-headless command -v javac
	need maven command -v mvn
	"$root/experiments/kafka/kafka.sh" fetch
}

# The copy of the list is written last, so it marks a complete installation of those very versions.
install_python() {
	list=$suite/clients/python/requirements.txt
	cmp -s "$list" "$tools/venv/installed" && return
	need python3-venv python3 -c 'import ensurepip'
	say "installing the Python clients"
	python3 -m venv --clear "$tools/venv"
	"$tools/venv/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: --requirement "$list"
	cp "$list" "$tools/venv/installed"
}

install_node() {
	list=$suite/clients/node/package.json
	need nodejs command -v node
	cmp -s "$list" "$tools/node/installed" && return
	need npm command -v npm
	say "installing kafkajs"
	rm -rf "$tools/node"
	mkdir "$tools/node"
	cp "$list" "$tools/node"
	(cd "$tools/node" && npm install --loglevel=error --no-audit --no-fund --no-package-lock --ignore-scripts >&2)
	cp "$list" "$tools/node/installed"
}

# Streams' other dependencies are among Kafka's jars.
install_streams() {
	install_kafka
	version=$(sed -n 's|.*<kafka.version>\(.*\)</kafka.version>.*|\1|p' "$root/experiments/kafka/pom.xml")
	if [ ! -e "$tools/streams/installed-$version" ]; then
		say "installing Kafka Streams $version"
		rm -rf "$tools/streams"
		mvn --batch-mode --quiet -Dstyle.color=never --file "$suite/clients/streams/pom.xml" "-Dkafka.version=$version" \
			dependency:copy-dependencies -DincludeArtifactIds=kafka-streams,rocksdbjni "-DoutputDirectory=$tools/streams" >&2
		touch "$tools/streams/installed-$version"
	fi
	javac -proc:none -cp "$root/.kafka/libs/*:$tools/streams/*" -d "$tools/java" "$suite/clients/streams/WordCount.java"
}

install_clients() {
	install_kafka
	install_python
	install_node
	need kcat command -v kcat
	javac -proc:none -cp "$root/.kafka/libs/*" -d "$tools/java" "$suite/clients/java/Client.java"
	go build -C "$suite/clients/go" -o "$tools/go-client" .
}

install_security() {
	install_kafka
	install_python
	javac -proc:none -cp "$root/.kafka/libs/*" -d "$tools/java" "$suite/clients/java/Secured.java"
}

parts=
while [ $# -gt 0 ]; do
	case $1 in
	clients | tools | streams | security | schemas | franz-go | install) parts="$parts $1" && shift ;;
	-h | --help | [!-]*) usage ;;
	*) break ;;
	esac
done

mkdir -p "$tools"
tests=
for part in ${parts:-clients tools streams security schemas franz-go}; do
	case $part in
	install) install_clients; install_streams; install_security ;;
	clients) install_clients; tests="$tests|TestClients|TestCompacted" ;;
	tools) install_kafka; tests="$tests|TestTools" ;;
	streams) install_streams; tests="$tests|TestStreams" ;;
	security) install_security; tests="$tests|TestSecurity" ;;
	schemas) install_python; tests="$tests|TestSchemas.*" ;;
	franz-go) tests="$tests|TestFranzGo" ;;
	esac
done
[ -n "$tests" ] || exit 0

go build -C "$root" -o "$tools/millrace" ./cmd/millrace
rm -rf "$tools/logs"
exec go test -C "$suite" -tags interop -count=1 -v -timeout 30m -run "^(${tests#|})\$" "$@"
