package machine

import (
	"context"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"
)

// Build is the program that measured, and how Go ran it.
type Build struct {
	Commit   string `json:"commit"`   // "unknown" if neither the binary nor git tells
	Modified bool   `json:"modified"` // the work tree differed from the commit
	// CommitFrom is "binary", or "source folder" for a binary with no stamp (as
	// from `go run`), whose source may have changed since it was built.
	CommitFrom string `json:"commit_from,omitempty"`
	Go         string `json:"go"`
	FranzGo    string `json:"franz_go,omitempty"`
	Race       bool   `json:"race_detector"`
	GOMAXPROCS int    `json:"gomaxprocs"`
	GOGC       int64  `json:"gogc"` // -1 is off
}

const gitTimeout = 2 * time.Second

// DescribeBuild returns the build of this process.
func DescribeBuild() Build {
	collector := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(collector)
	build := Build{
		Commit: "unknown", Go: runtime.Version(), GOMAXPROCS: runtime.GOMAXPROCS(0),
		GOGC: int64(collector[0].Value.Uint64()),
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.readStamp(info)
	}
	if build.CommitFrom == "" {
		build.askGit()
	}
	return build
}

func (b *Build) readStamp(info *debug.BuildInfo) {
	for _, module := range info.Deps {
		if module.Path == "github.com/twmb/franz-go" {
			b.FranzGo = module.Version
		}
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.Commit, b.CommitFrom = setting.Value, "binary"
		case "vcs.modified":
			b.Modified = setting.Value == "true"
		case "-race":
			b.Race = setting.Value == "true"
		}
	}
}

func (b *Build) askGit() {
	_, source, _, _ := runtime.Caller(0)
	if !filepath.IsAbs(source) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	git := func(args ...string) (string, bool) {
		command := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks"}, args...)...)
		command.Dir = filepath.Dir(source)
		out, err := command.Output()
		return strings.TrimSpace(string(out)), err == nil
	}
	// The first question keeps an enclosing repository from answering for this one.
	if _, tracked := git("ls-files", "--error-unmatch", filepath.Base(source)); !tracked {
		return
	}
	commit, found := git("rev-parse", "HEAD")
	changes, compared := git("status", "--porcelain")
	if found && compared {
		b.Commit, b.Modified, b.CommitFrom = commit, changes != "", "source folder"
	}
}
