package machine

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const gitTimeout = 5 * time.Second

// exceptResults is git's name for all of a repository but results/, which holds
// what experiments write and nothing that is built.
var exceptResults = []string{"--", ":/", ":(top,exclude)results"}

// source is the work tree that a program was built from, as it is now.
type source struct {
	commit   string
	modified bool      // outside results/
	written  time.Time // when a tracked file outside results/, or a folder of one below the top, last changed
}

// ownSource returns false if this program's source is not at hand.
func ownSource() (source, bool) {
	_, file, _, _ := runtime.Caller(0)
	if !filepath.IsAbs(file) {
		return source{}, false
	}
	return sourceOf(file)
}

// sourceOf describes the work tree that tracks file.
func sourceOf(file string) (source, bool) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	answered := true
	git := func(args ...string) string {
		command := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks"}, args...)...)
		command.Dir = filepath.Dir(file)
		out, err := command.Output()
		answered = answered && err == nil
		return strings.TrimSpace(string(out))
	}
	// The first question keeps an enclosing repository from answering for this one.
	if git("ls-files", "--error-unmatch", filepath.Base(file)); !answered {
		return source{}, false
	}
	found := source{commit: git("rev-parse", "HEAD"), modified: git(append([]string{"status", "--porcelain"}, exceptResults...)...) != ""}
	top := git("rev-parse", "--show-toplevel")
	for name := range strings.SplitSeq(git(append([]string{"ls-files", "-z", "--full-name"}, exceptResults...)...), "\x00") {
		for _, path := range []string{name, filepath.Dir(name)} {
			if info, err := os.Lstat(filepath.Join(top, path)); err == nil && path != "" && path != "." && info.ModTime().After(found.written) {
				found.written = info.ModTime()
			}
		}
	}
	return found, answered
}
