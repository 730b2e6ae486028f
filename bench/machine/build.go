package machine

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// Build is the program that measured, and how Go ran it.
type Build struct {
	Commit   string `json:"commit"`   // "unknown" if neither the binary nor git tells
	Modified bool   `json:"modified"` // the work tree differed from the commit, outside results/
	// CommitFrom is "binary", or "source folder" for a binary with no stamp (as
	// from `go run`), whose source may have changed since it was built.
	CommitFrom string `json:"commit_from,omitempty"`
	Go         string `json:"go"`
	FranzGo    string `json:"franz_go,omitempty"`
	Race       bool   `json:"race_detector"`
	GOMAXPROCS int    `json:"gomaxprocs"`
	GOGC       int64  `json:"gogc"` // -1 is off
}

const fromBinary = "binary"

// DescribeBuild returns the build of this process.
func DescribeBuild() Build {
	collector := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(collector)
	build := origin()
	build.GOMAXPROCS, build.GOGC = runtime.GOMAXPROCS(0), int64(collector[0].Value.Uint64())
	return build
}

// origin is found once, since a later change to the source is not in this process.
var origin = sync.OnceValue(func() Build {
	build := Build{Commit: "unknown", Go: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.readStamp(info)
	}
	if build.CommitFrom == "" || build.Modified {
		if tree, ok := ownSource(); ok {
			build.consult(tree, builtAt())
		}
	}
	return build
})

func (b *Build) readStamp(info *debug.BuildInfo) {
	for _, module := range info.Deps {
		if module.Path == "github.com/twmb/franz-go" {
			b.FranzGo = module.Version
		}
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.Commit, b.CommitFrom = setting.Value, fromBinary
		case "vcs.modified":
			b.Modified = setting.Value == "true"
		case "-race":
			b.Race = setting.Value == "true"
		}
	}
}

// consult completes a build from its source. Go's stamp says modified for any
// change in the work tree, even new results. That is withdrawn only if the source
// is clean at the same commit, and has not been touched since built.
func (b *Build) consult(tree source, built time.Time) {
	switch {
	case b.CommitFrom == "":
		b.Commit, b.Modified, b.CommitFrom = tree.commit, tree.modified, "source folder"
	case tree.commit == b.Commit && !tree.modified && tree.written.Before(built):
		b.Modified = false
	}
}

// builtAt returns the zero time if it is not known.
func builtAt() time.Time {
	path, _ := os.Executable()
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}
