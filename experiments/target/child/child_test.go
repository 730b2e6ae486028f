package child

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func TestAFailureIsExplainedByTheRightLine(t *testing.T) {
	for output, want := range map[string]string{
		"starting\nmillrace: no such setting\n":                         "no such setting",
		"panic: planted\n\ngoroutine 1:\nmain.go:3\n":                   "panic: planted",
		"[ERROR] Failed to execute goal\n[ERROR] [Help 1] see a page\n": "[ERROR] Failed to execute goal",
		"[now] ERROR Exiting\njava.lang.RuntimeException: outer\n\tat a.B(B.java:1)\n" +
			"Caused by: java.net.BindException: Address already in use\n\t... 3 more\n": "BindException: Address already in use",
		"Exception in thread \"main\" java.lang.OutOfMemoryError: Java heap space\n\tat a.B(B.java:1)\n": "OutOfMemoryError: Java heap space",
	} {
		err := Run(t.Context(), "it", exec.Command("sh", "-c", `printf %s "$0"; exit 3`, output))
		if want := "it failed: " + want + " (exit status 3)"; err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := Run(ctx, "it", exec.Command("sleep", "3600")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestAPeakOfMemoryCanBeForgotten(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("memory is measured only on Linux")
	}
	self := &Child{Process: &os.Process{Pid: os.Getpid()}}
	ballast := make([]byte, 64<<20)
	for i := 0; i < len(ballast); i += os.Getpagesize() {
		ballast[i] = 1
	}
	debug.FreeOSMemory()
	before, _ := self.Usage()
	err := self.ResetPeak()
	if after, known := self.Usage(); err != nil || !known || after.PeakRSSBytes >= before.PeakRSSBytes || after.CPU <= before.CPU {
		t.Errorf("%+v became %+v: %v", before, after, err)
	}
}
