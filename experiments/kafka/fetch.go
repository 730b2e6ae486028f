package kafka

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/millrace/millrace/experiments/target/child"
)

//go:embed pom.xml
var pom []byte

// RecipeVersion is the release that Fetch downloads.
var RecipeVersion = string(regexp.MustCompile(`<kafka.version>(.*)</kafka.version>`).FindSubmatch(pom)[1])

const (
	// recipeJava is the oldest Java that runs Kafka 4.
	recipeJava = 17
	// fetchedFile is a copy of pom.xml. It appears last, so it marks a complete download of that very version.
	fetchedFile  = "fetched.xml"
	lockInterval = 100 * time.Millisecond
)

// recipeFolder is .kafka in the clone that holds the working directory, or else in the user's cache.
func recipeFolder() (string, error) {
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir) && dir != ""; dir = filepath.Dir(dir) {
		if theirs, _ := os.ReadFile(filepath.Join(dir, "experiments", "kafka", "pom.xml")); bytes.Equal(theirs, pom) {
			return filepath.Join(dir, ".kafka"), nil
		}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a folder to fetch Kafka into: %w", err)
	}
	return filepath.Join(cache, "millrace", "kafka-"+RecipeVersion), nil
}

func fetched(home string) bool {
	marker, _ := os.ReadFile(filepath.Join(home, fetchedFile))
	_, err := readRelease(home)
	return bytes.Equal(marker, pom) && err == nil
}

// Fetch downloads the recipe's release into home/libs with Maven, unless it is
// there already, and says so on standard error. Several processes may call it at once.
func Fetch(ctx context.Context, home string) error {
	if fetched(home) {
		return nil
	}
	_, noJava := findJava(ctx, recipeJava)
	maven, noMaven := exec.LookPath("mvn")
	if noMaven != nil {
		noMaven = errors.New("fetching Kafka needs Maven, and none was found: install it (Debian: apt install maven; macOS: brew install maven), " +
			"or name the folder of a Kafka that you have")
	}
	if err := errors.Join(noJava, noMaven); err != nil {
		return err
	}
	home, err := filepath.Abs(home)
	if err != nil {
		return err
	}
	lock, err := lockFolder(ctx, home)
	if err != nil {
		return fmt.Errorf("fetch Kafka: %w", err)
	}
	defer func() { _ = lock.Close() }()
	if fetched(home) {
		return nil
	}

	libs, project, marker := filepath.Join(home, "libs"), filepath.Join(home, "pom.xml"), filepath.Join(home, fetchedFile)
	fmt.Fprintf(os.Stderr, "fetching Apache Kafka %s into %s\n", RecipeVersion, libs)
	if err := errors.Join(os.RemoveAll(marker), os.RemoveAll(libs), os.WriteFile(project, pom, 0o666)); err != nil {
		return fmt.Errorf("fetch Kafka: %w", err)
	}
	command := exec.Command(maven, "--batch-mode", "--quiet", "-Dstyle.color=never", "--file", project,
		"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory="+libs)
	if err := child.Run(ctx, "fetching Kafka with Maven", command); err != nil {
		return err
	}
	return os.Rename(project, marker)
}

// lockFolder creates a folder, and holds it until the file is closed.
func lockFolder(ctx context.Context, dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for err == nil {
		if err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return folder, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			time.Sleep(lockInterval)
			err = context.Cause(ctx)
		}
	}
	_ = folder.Close()
	return nil, err
}
