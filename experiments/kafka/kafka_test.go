package kafka

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/magiconair/properties"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// fakeTools leaves only these shell scripts on the PATH, and works outside the clone, with an empty cache.
func fakeTools(t *testing.T, scripts map[string]string) {
	dir := t.TempDir()
	for name, script := range scripts {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script), 0o700))
	}
	for name, value := range map[string]string{"PATH": dir, "JAVA_HOME": "", "HOME": dir, "XDG_CACHE_HOME": dir} {
		t.Setenv(name, value)
	}
	t.Chdir(dir)
}

func java(version string) string { return `echo 'openjdk version "` + version + `" 2025-04-15' >&2` }

func release(t *testing.T, jars ...string) string {
	home := t.TempDir()
	must(t, os.Mkdir(filepath.Join(home, "libs"), 0o700))
	for _, jar := range jars {
		must(t, os.WriteFile(filepath.Join(home, "libs", jar), nil, 0o600))
	}
	return home
}

func TestWhatIsMissingIsNamedWithHowToInstallIt(t *testing.T) {
	fakeTools(t, nil)
	_, err := Find(t.Context(), "")
	expectError(t, err, "Java 17 or later, and none was found", "apt install openjdk-17", "needs Maven", "apt install maven")

	home := release(t, "kafka_2.13-4.1.0.jar")
	for script, want := range map[string]string{
		java("1.8.0_402"): "this one is 1.8.0_402", java("11.0.2"): "this one is 11.0.2",
		"echo Unable to locate a Java Runtime.; exit 1": "Unable to locate", "echo hello": "does not tell its version",
	} {
		fakeTools(t, map[string]string{"java": script})
		_, err = Find(t.Context(), home)
		expectError(t, err, want, "install a JDK")
	}
	t.Setenv("JAVA_HOME", home)
	_, err = Find(t.Context(), home)
	expectError(t, err, "JAVA_HOME")
}

func TestAUsersFolderIsRead(t *testing.T) {
	fakeTools(t, map[string]string{"java": java("11.0.2")})
	install, err := Find(t.Context(), release(t, "kafka_2.13-3.9.1.jar", "kafka_2.13-3.9.1-sources.jar", "kafka-clients-3.9.1.jar"))
	if must(t, err); install.Version != "3.9.1" || install.Java.Version != "11.0.2" {
		t.Errorf("got %+v", install)
	}
	for want, home := range map[string]string{
		"unpacked binary release": t.TempDir(),
		"has no kafka_":           release(t, "kafka-clients-3.9.1.jar"),
		"needs 3.3 or later":      release(t, "kafka_2.13-2.8.0.jar"),
		"both Kafka 3.9.1 and 4":  release(t, "kafka_2.13-3.9.1.jar", "kafka_2.13-4.0.0.jar"),
	} {
		_, err := Find(t.Context(), home)
		expectError(t, err, want)
	}
}

func TestTheRecipeIsFetchedOnceAndAFailedFetchIsNotTrusted(t *testing.T) {
	// It leaves the jar each time, fails the first time, and would fail a third.
	fakeTools(t, map[string]string{"java": java("21"), "mvn": `for last; do :; done; libs=${last#*=}
mkdir "$libs" && touch "$libs/kafka_2.13-` + RecipeVersion + `.jar"; echo >>"$HOME/calls"
[ "$(wc -l <"$HOME/calls")" -eq 2 ] || { echo '[ERROR] no route'; exit 1; }`})
	_, err := Find(t.Context(), "")
	expectError(t, err, "fetching Kafka with Maven failed: [ERROR] no route")
	for range 2 {
		install, err := Find(t.Context(), "")
		if must(t, err); install.Version != RecipeVersion || !strings.HasPrefix(install.libs, os.Getenv("HOME")) {
			t.Errorf("got %+v", install)
		}
	}
	if calls, _ := os.ReadFile("calls"); len(calls) != 2 {
		t.Errorf("Maven ran %d times", len(calls))
	}
}

func TestSettingsReachKafkaAsTheyWereGiven(t *testing.T) {
	const awkward = ` a\b=${c} #é数`
	b := Broker{
		Install: &Install{major: 4}, LogDir: "/" + awkward, ID: 4, Brokers: 4, Voters: map[int32]string{1: "a:1", 2: "b:1", 3: "c:1"},
		Client: Listener{"d:1", "e:1"}, Replication: Listener{"d:2", "e:2"}, Settings: map[string]string{"broker.rack": awkward},
	}
	content, err := b.serverProperties()
	must(t, err)
	read, err := (&properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}).LoadBytes(content)
	must(t, err)
	for name, want := range map[string]string{
		"broker.rack": awkward, "log.dirs": b.LogDir, "process.roles": "broker", "offsets.topic.replication.factor": "3",
		"advertised.listeners": "PLAINTEXT://e:1,REPLICATION://e:2", "controller.quorum.voters": "1@a:1,2@b:1,3@c:1",
	} {
		if got, _ := read.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	b.LogDir, b.ClusterID = "/a,b", NewClusterID()
	expectError(t, b.Format(t.Context()), "has a comma")
	b.ClusterID = "--help"
	expectError(t, b.Format(t.Context()), "cluster id")
}
