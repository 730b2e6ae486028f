// Package kafka is the recipe for Apache Kafka: where it comes from, and how its
// brokers and tools are run. It embeds its files, so it needs no clone.
//
// It is internal to Millrace and not offered as API.
package kafka

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// Install is a release of Kafka, and a Java that can run it.
type Install struct {
	Version string
	Java    Java

	libs         string // absolute
	major, minor int
}

// Find opens the release in home. If that is empty it opens the recipe's, and fetches it first if it must.
func Find(ctx context.Context, home string) (*Install, error) {
	if home == "" {
		var err error
		if home, err = recipeFolder(); err != nil {
			return nil, err
		}
		if err := Fetch(ctx, home); err != nil {
			return nil, err
		}
	}
	install, err := readRelease(home)
	if err != nil {
		return nil, err
	}
	least := recipeJava
	if !install.atLeast(4, 0) {
		least = 11
	}
	if install.Java, err = findJava(ctx, least); err != nil {
		return nil, err
	}
	return install, nil
}

// serverJar matches the jar of the broker, as in kafka_2.13-4.4.0.jar, and not those of its sources or tests.
var serverJar = regexp.MustCompile(`^kafka_[\d.]+-((\d+)\.(\d+)\.\d+(?:-SNAPSHOT|-ccs)?)\.jar$`)

func readRelease(home string) (*Install, error) {
	libs, err := filepath.Abs(filepath.Join(home, "libs"))
	if err != nil {
		return nil, err
	}
	const advice = "name the folder of an unpacked binary release, which holds bin and libs"
	entries, err := os.ReadDir(libs)
	if err != nil {
		return nil, fmt.Errorf("no Kafka in %s (%s): %w", home, advice, err)
	}
	var found *Install
	for _, entry := range entries {
		match := serverJar.FindStringSubmatch(entry.Name())
		if match == nil {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("%s holds the jars of both Kafka %s and %s", libs, found.Version, match[1])
		}
		found = &Install{Version: match[1], libs: libs}
		found.major, _ = strconv.Atoi(match[2])
		found.minor, _ = strconv.Atoi(match[3])
	}
	switch {
	case found == nil:
		return nil, fmt.Errorf("no Kafka in %s (%s): libs has no kafka_SCALA-VERSION.jar", home, advice)
	case !found.atLeast(3, 3):
		return nil, fmt.Errorf("%s holds Kafka %s, and KRaft mode needs 3.3 or later", home, found.Version)
	}
	return found, nil
}

func (i *Install) atLeast(major, minor int) bool {
	return i.major > major || i.major == major && i.minor >= minor
}
