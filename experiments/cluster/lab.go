package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/target"
)

const (
	pollInterval = 20 * time.Millisecond
	// shownLogLines is how much of each broker's log follows a failure.
	shownLogLines = 15
)

type settings = map[string]string

// lab is a cluster of processes. Its methods are for its owner's goroutine, and
// end the owner if they fail.
type lab struct {
	t     owner
	dir   string
	ports target.Ports
	// launches has how to start each broker, by id, and may be changed before a start.
	launches map[int]*target.Launch
	// brokers has the latest process of each.
	brokers map[int]*target.Broker
	// absent has those that were stopped, paused or cut off on purpose.
	absent map[int]bool
}

// planLab returns a cluster that has yet to start.
func planLab(t owner, executable string, brokers int, given settings) *lab {
	l := &lab{t: t, dir: t.TempDir(), launches: map[int]*target.Launch{}, brokers: map[int]*target.Broker{}, absent: map[int]bool{}}
	t.Cleanup(l.close)
	l.plan(target.Launch{Executable: executable, HTTP: target.AnyPort, Settings: given}, brokers)
	return l
}

// plan gives every broker new addresses.
func (l *lab) plan(common target.Launch, brokers int) {
	launches, err := target.PlanCluster(common, l.dir, brokers, &l.ports)
	must(l.t, err)
	for _, launch := range launches {
		l.launches[launch.ID] = &launch
	}
}

func (l *lab) startAll() *lab {
	l.t.Helper()
	l.start(slices.Sorted(maps.Keys(l.launches))...)
	return l
}

// start returns once the brokers take requests.
func (l *lab) start(ids ...int) {
	l.t.Helper()
	for _, id := range ids {
		l.spawn(id)
	}
	for _, id := range ids {
		must(l.t, l.brokers[id].AwaitReady(l.t.Context()))
		delete(l.absent, id)
	}
}

// spawn starts a process, which stays absent.
func (l *lab) spawn(id int) {
	log, err := os.OpenFile(l.logPath(id), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	must(l.t, err)
	l.t.Cleanup(func() { _ = log.Close() })
	l.launches[id].Log = log
	broker, err := l.launches[id].Start()
	must(l.t, err)
	l.brokers[id], l.absent[id] = broker, true
}

// join starts a new broker that is not among the voters.
func (l *lab) join() {
	l.t.Helper()
	id := len(l.launches) + 1
	launch, err := l.launches[1].InCluster(l.dir, id, &l.ports)
	must(l.t, err)
	l.launches[id] = &launch
	l.start(id)
}

func (l *lab) stop(id int) {
	l.t.Helper()
	l.absent[id] = true
	must(l.t, l.brokers[id].Stop())
}

func (l *lab) kill(ids ...int) {
	for _, id := range ids {
		l.absent[id] = true
		l.brokers[id].Kill()
	}
}

// pause returns once every thread of the brokers has stopped, where that can be seen.
func (l *lab) pause(ids ...int) {
	for _, id := range ids {
		l.absent[id] = true
		must(l.t, l.brokers[id].Process.Signal(syscall.SIGSTOP))
	}
	l.await("the brokers to pause", func() error {
		for _, id := range ids {
			threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", l.brokers[id].Process.Pid))
			for _, thread := range threads {
				if stat, err := os.ReadFile(thread); err == nil && !bytes.Contains(stat, []byte(") T ")) {
					return fmt.Errorf("broker %d still runs", id)
				}
			}
		}
		return nil
	})
}

func (l *lab) resume(ids ...int) {
	for _, id := range ids {
		must(l.t, l.brokers[id].Process.Signal(syscall.SIGCONT))
		delete(l.absent, id)
	}
}

// present returns the ids of the brokers that ought to be serving.
func (l *lab) present() []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.brokers)), func(id int) bool { return l.absent[id] })
}

func (l *lab) bootstrap() (addresses []string) {
	for _, id := range l.present() {
		addresses = append(addresses, l.brokers[id].Address)
	}
	return addresses
}

// await polls until condition returns nil. It gives up at once if a broker dies unasked.
func (l *lab) await(what string, condition func() error) {
	l.t.Helper()
	for deadline := time.Now().Add(rawclient.Patience); ; time.Sleep(pollInterval) {
		for _, id := range l.present() {
			select {
			case <-l.brokers[id].Exited():
				l.t.Fatalf("waiting for %s: broker %d died: %v", what, id, l.brokers[id].ExitReason())
			default:
			}
		}
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) || l.t.Context().Err() != nil {
			l.t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

// command prepares a millrace command line against the cluster.
func (l *lab) command(ctx context.Context, words string) *exec.Cmd {
	return exec.CommandContext(ctx, l.launches[1].Executable, append(strings.Fields(words), "--bootstrap", strings.Join(l.bootstrap(), ","))...)
}

// run returns the standard output of a millrace command, or an error with its standard error.
func (l *lab) run(words string) (stdout []byte, err error) {
	ctx, cancel := context.WithTimeout(l.t.Context(), 4*rawclient.Patience)
	defer cancel()
	var stderr strings.Builder
	command := l.command(ctx, words)
	command.Stderr = &stderr
	if stdout, err = command.Output(); err != nil {
		err = fmt.Errorf("millrace %s: %w: %s", words, err, stderr.String())
	}
	return stdout, err
}

func (l *lab) mustRun(words string) []byte {
	l.t.Helper()
	stdout, err := l.run(words)
	must(l.t, err)
	return stdout
}

// remove takes out a running broker, which must then exit cleanly by itself.
func (l *lab) remove(id int) {
	l.t.Helper()
	l.mustRun(fmt.Sprint("broker remove ", id))
	l.absent[id] = true
	select {
	case <-l.brokers[id].Exited():
		l.stop(id)
	case <-time.After(rawclient.Patience):
		l.t.Fatalf("broker %d still runs after its removal", id)
	}
}

func (l *lab) logPath(id int) string { return filepath.Join(l.dir, fmt.Sprintf("%d.log", id)) }

func (l *lab) log(id int) string {
	text, _ := os.ReadFile(l.logPath(id)) // A broker that never started has none.
	return string(text)
}

func (l *lab) close() {
	ids := slices.Sorted(maps.Keys(l.brokers))
	l.kill(ids...)
	l.ports.Release()
	if !l.t.Failed() {
		return
	}
	for _, id := range ids {
		lines := slices.Collect(strings.Lines(l.log(id)))
		from := max(len(lines)-shownLogLines, 0)
		if panicked := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "panic: ") }); panicked >= 0 {
			from = panicked
		}
		l.t.Logf("broker %d logged:\n%s", id, strings.Join(lines[from:min(from+2*shownLogLines, len(lines))], ""))
	}
}
