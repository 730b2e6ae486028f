package machine

import (
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// timerSlack is how late the kernel may wake a machine's sleeping thread. At the default of
// 50 µs, the naps of Go's monitor thread take an eighth of a run's CPU.
const timerSlack = time.Millisecond

// start gives the process timerSlack, which it inherits from the thread that starts it.
// Where that cannot be set, a run only costs more.
func start(command *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if usual, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); err == nil {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0)
		defer func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(usual), 0, 0, 0) }()
	}
	return command.Start()
}
