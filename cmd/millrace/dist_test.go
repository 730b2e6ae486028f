package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// standInGo spares the test four cold builds. Its "binary" says how it was asked for. The
// real builds are checked by "just check-install".
const standInGo = `#!/bin/sh
[ "$1" = version ] && exec printf '\tmod\texample.com/m\tv1.2.3+dirty\t\n'
[ "$GOOS" = "$FAILING" ] && exit 1
while [ "$1" != -o ]; do shift; done
echo "$GOOS/$GOARCH cgo=$CGO_ENABLED" >"$2" && chmod 700 "$2"
`

func TestDistPacksEachPlatformWithItsChecksum(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the script needs bash")
	}
	d, tools := storedData{t, filepath.Join(t.TempDir(), "a release")}, t.TempDir()
	// Written by another process, since a file that this one has open for writing as it forks cannot be run.
	d.must(exec.Command("sh", "-c", `printf %s "$1" >"$2" && chmod 700 "$2"`, "sh", standInGo, filepath.Join(tools, "go")).Run())
	dist := func(failing string, platforms ...string) (status int, output string) {
		script := exec.Command("../../.ci/dist", platforms...)
		script.Env = append(os.Environ(), "PATH="+tools+":"+os.Getenv("PATH"), "DIST="+d.dir, "FAILING="+failing)
		printed, _ := script.CombinedOutput()
		return script.ProcessState.ExitCode(), string(printed)
	}
	if status, output := dist(""); status != 0 {
		t.Fatal(output)
	}
	if status, output := dist("", "linux/amd64", "windows/amd64"); status != exitUsage || !strings.Contains(output, "windows/amd64") {
		t.Errorf("an unknown platform gives %d: %s", status, output)
	}
	if status, _ := dist("darwin", "linux/amd64", "darwin/arm64"); status == 0 {
		t.Error("a build that failed went unnoticed")
	}

	var sums string
	for _, platform := range []string{"darwin/amd64", "darwin/arm64", "linux/amd64", "linux/arm64"} {
		name := "millrace_v1.2.3-dirty_" + strings.Replace(platform, "/", "_", 1)
		packed := d.read(name + ".tar.gz")
		sums += fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(packed), name)
		plain, err := gzip.NewReader(bytes.NewReader(packed))
		d.must(err)
		archive, files := tar.NewReader(plain), map[string]string{}
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			content, _ := io.ReadAll(archive)
			files[header.Name] = fmt.Sprintf("%d %o %.30s", header.Uid, header.Mode, content)
		}
		if files[name+"/millrace"] != "0 755 "+platform+" cgo=0\n" || files[name+"/README.md"] == "" || files[name+"/docs/grafana.json"] == "" {
			t.Errorf("%s holds %q", name, files)
		}
	}
	if got := string(d.read("SHA256SUMS")); got != sums {
		t.Errorf("SHA256SUMS is\n%swant\n%s", got, sums)
	}
}
