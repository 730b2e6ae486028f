package machine

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestResultsDoNotMakeACommitModified(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	top := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	write("code/a.go", "1")
	write("results/old.json", "1")
	for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false", "commit", "-m", "first"}} {
		if out, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", top}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	check := func(what string, stamped bool, built time.Duration, want bool) {
		t.Helper()
		tree, ok := sourceOf(filepath.Join(top, "code/a.go"))
		var build Build
		if stamped {
			build = Build{Commit: tree.commit, Modified: true, CommitFrom: fromBinary}
		}
		if build.consult(tree, time.Now().Add(built)); !ok || build.Modified != want || len(build.Commit) < 40 {
			t.Errorf("%s: %+v", what, build)
		}
	}
	write("results/old.json", "2")
	write("results/new/run.json", "1")
	check("results, with no stamp", false, time.Hour, false)
	check("results, with a stamp", true, time.Hour, false)
	check("a binary older than its source", true, -time.Hour, true)
	write("other/new.go", "1")
	check("a new file, with no stamp", false, time.Hour, true)
	check("a new file, with a stamp", true, time.Hour, true)
}
