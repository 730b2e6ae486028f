package main

import (
	"os"
	"runtime"
)

// spareProcessors are for the goroutines that sit in epoll_wait and fdatasync.
// Each keeps its processor until Go's monitor takes it back, and on a small
// machine that would leave none for the requests that are ready.
const spareProcessors = 2

// tuneRuntime suits Go's runtime to a process that is only a broker, unless the
// user has chosen.
func tuneRuntime() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareProcessors)
	}
}
