//go:build interop && linux

package hosts

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/experiments/agent"
)

const (
	capBytesPerSecond = 5e6

	// Small batches and a small buffer reach a steady state well inside a quick run.
	namespaceExperiment = `
name: namespaces
workload:
  record-size: 100
  partitions: 6
  replicas: 1
  properties: {batch.size: 16384, buffer.memory: 262144}
  topic-settings: {write.caching: true}
targets: {pair: {kind: millrace}}
cells: [{id: flat-out, brokers: 2}]
`
)

// namespace is an agent in a network namespace that has no name, and so
// vanishes with its last process, interfaces and all, however the test ends.
type namespace struct {
	agent         *exec.Cmd
	address, data string
}

func startNamespace(t *testing.T, executable, token string, number int) namespace {
	n := namespace{address: "192.0.2." + strconv.Itoa(number), data: t.TempDir()}
	n.agent = exec.Command(executable, "bench", "agent", "--listen", fmt.Sprintf("0.0.0.0:%d", agent.DefaultPort), "--token-file", token, "--data-dir", n.data)
	n.agent.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGTERM}
	output, err := n.agent.StdoutPipe()
	if err == nil {
		err = n.agent.Start()
	}
	if errors.Is(err, syscall.EPERM) {
		t.Skip("making a network namespace needs root, or CAP_SYS_ADMIN and CAP_NET_ADMIN:", err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(n.agent.Process.Signal(syscall.SIGTERM), n.agent.Wait()); err != nil {
			t.Errorf("stop an agent: %v", err)
		}
	})
	if line, err := bufio.NewReader(output).ReadString('\n'); !strings.HasPrefix(line, "ready: ") {
		t.Fatalf("the agent said %q: %v", line, err)
	}
	n.run(t, "ip link set lo up")
	n.run(t, "ip address add "+n.address+"/32 dev lo")
	return n
}

// run runs a command inside the namespace.
func (n namespace) run(t *testing.T, words string, more ...string) {
	t.Helper()
	args := append(append([]string{"--net", "--target", strconv.Itoa(n.agent.Process.Pid)}, strings.Fields(words)...), more...)
	output, err := exec.CommandContext(t.Context(), "nsenter", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", words, strings.Join(more, " "), err, output)
	}
}

// wire joins each two namespaces by a veth pair. In each, "toN" leads to the Nth, from 0.
func wire(t *testing.T, all []namespace) {
	for i, from := range all {
		for j, to := range all {
			if i < j {
				from.run(t, fmt.Sprintf("ip link add name to%d type veth peer name to%d netns %d", j, i, to.agent.Process.Pid))
			}
			if i != j {
				from.run(t, fmt.Sprintf("ip link set to%d up", j))
				from.run(t, fmt.Sprintf("ip route add %s/32 dev to%d src %s", to.address, j, from.address))
			}
		}
	}
}

func onlyRun(t *testing.T, out string) *result.Result {
	var runs []string
	err := filepath.WalkDir(out, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if entry.Name() == report.ResultFile {
			runs = append(runs, filepath.Dir(path))
		}
		text, err := os.ReadFile(path)
		if strings.Contains(string(text), "192.0.2.") || strings.Contains(string(text), secret) {
			t.Errorf("%s holds an address or the token", path)
		}
		return err
	})
	if err != nil || len(runs) != 1 {
		t.Fatalf("the runs are %q: %v", runs, err)
	}
	measured, err := report.Read(runs[0])
	if err != nil {
		t.Fatal(err)
	}
	if !measured.Audit.Clean || !measured.Audit.Complete || len(measured.Hosts) != 3 || measured.Limit == nil {
		t.Fatalf("the audit is %+v, on %d hosts, with the limit %+v", measured.Audit, len(measured.Hosts), measured.Limit)
	}
	return measured
}

func TestCappedLinkBetweenNamespacesIsNamedAsTheBottleneck(t *testing.T) {
	for _, tool := range []string{"ip", "tc", "nsenter"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("this needs root and %s (Debian: apt install iproute2 util-linux)", tool)
		}
	}
	dir := t.TempDir()
	executable, token := filepath.Join(dir, "millrace"), write(t, dir, "token", secret)
	if output, err := exec.Command("go", "build", "-o", executable, "../../cmd/millrace").CombinedOutput(); err != nil {
		t.Fatalf("build millrace: %v\n%s", err, output)
	}
	var all []namespace
	for number := range 3 {
		all = append(all, startNamespace(t, executable, token, number+1))
	}
	wire(t, all)
	load := all[0]
	hosts := write(t, dir, "hosts.yaml", fmt.Sprintf("token-file: token\nload: %s\nbrokers: [%s, %s]\n", load.address, all[1].address, all[2].address))
	experiment := write(t, dir, "namespaces.yaml", namespaceExperiment)

	measure := func(name string) *ceilings.Verdict {
		out := filepath.Join(dir, name)
		load.run(t, "", executable, "experiment", "run", experiment, "--quick", "--hosts", hosts, "--out", out)
		measured := onlyRun(t, out)
		t.Logf("%s: %.0f records/s; bottleneck: %s. %s", name, measured.Produce.RecordsPerSecond, measured.Limit.Name, measured.Limit.Why)
		for _, n := range all {
			if left, _ := os.ReadDir(n.data); len(left) > 0 {
				t.Errorf("an agent kept %v", left)
			}
		}
		return measured.Limit
	}

	if limit := measure("uncapped"); limit.Bottleneck == ceilings.NetworkLink {
		t.Errorf("without a cap, the bottleneck is the %s", limit.Name)
	}
	load.run(t, fmt.Sprintf("tc qdisc add dev to2 root tbf rate %.0fbit burst 32kb latency 20ms", 8*capBytesPerSecond))
	if limit := measure("capped"); limit.Bottleneck != ceilings.NetworkLink || limit.Name != "link from load-1 to broker-2" {
		t.Errorf("with the link from load-1 to broker-2 capped, the bottleneck is %q", limit.Name)
	}
}
