//go:build interop && linux

package operations

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// The first lines of the page's blocks.
const (
	onWorkstation = "# On your workstation"
	onEachHost    = "# On each host"
	onOneHost     = "# On one host"
)

type block struct {
	section, place, script string
	ran                    bool
}

var headingOrBlock = regexp.MustCompile("(?ms)^## ([^\n]*)$|^```sh\n(([^\n]*)\n.*?)^```$")

func readPage(t *testing.T) (blocks []*block) {
	page, err := os.ReadFile("../../docs/operations.md")
	must(t, err)
	section := ""
	for _, match := range headingOrBlock.FindAllStringSubmatch(string(page), -1) {
		if match[1] != "" {
			section = match[1]
		} else {
			blocks = append(blocks, &block{section: section, place: match[3], script: match[2]})
		}
	}
	return blocks
}

// site is the machines that the page is followed on.
type site struct {
	*testing.T
	blocks      []*block
	folder      string
	workstation *machine
	hosts       [3]*machine
}

func newSite(t *testing.T) *site {
	for _, tool := range []string{"ip", "nsenter", "setpriv", "useradd", "openssl", "curl"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("this needs root and %s (Debian: apt install iproute2 util-linux passwd openssl curl)", tool)
		}
	}
	s := &site{T: t, blocks: readPage(t), folder: t.TempDir()}
	s.workstation = boot(t, s.folder, "workstation")
	build := exec.Command("go", "build", "-o", filepath.Join(s.workstation.folder, "root", "millrace"), "../../cmd/millrace")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build millrace: %v\n%s", err, output)
	}
	s.workstation.run(t, "cp millrace /usr/local/bin/; ip link add switch type bridge; ip address add 192.0.2.100/24 dev switch; ip link set switch up")
	for i := range s.hosts {
		s.newHost(i)
	}
	return s
}

func (s *site) newHost(i int) {
	s.hosts[i] = boot(s.T, s.folder, fmt.Sprintf("host%d", i+1))
	plugIn(s.T, s.workstation, s.hosts[i], i+1)
}

func (s *site) section(beginning string) []*block {
	blocks := slices.DeleteFunc(slices.Clone(s.blocks), func(b *block) bool { return !strings.HasPrefix(b.section, beginning) })
	if len(blocks) == 0 {
		s.Fatalf("the page has no block under %q", beginning)
	}
	return blocks
}

// follow runs blocks where they say, with hosts as the hosts that are meant. It returns what they printed.
func (s *site) follow(blocks []*block, hosts ...*machine) (printed string) {
	s.Helper()
	for _, b := range blocks {
		places := hosts
		if b.place == onWorkstation {
			places = []*machine{s.workstation}
		} else if b.place != onEachHost && (b.place != onOneHost || len(hosts) != 1) {
			s.Fatalf("a block under %q begins with %q", b.section, b.place)
		}
		for _, m := range places {
			output := m.run(s.T, b.script)
			s.Logf("%s, on %s:\n%s", b.section, m.name, output)
			printed, b.ran = printed+output, true
		}
	}
	return printed
}

func (s *site) expect(text string, wanted ...string) {
	s.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			s.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func TestTheOperationsPageCanBeFollowed(t *testing.T) {
	s := newSite(t)
	for _, step := range []string{"1.", "2.", "3.", "4.", "5.", "6."} {
		s.follow(s.section(step), s.hosts[:]...)
	}
	// As in Kafka, a user who may write to no topic is already refused a producer id.
	s.expect(s.follow(s.section("7.")), "CLUSTER_AUTHORIZATION_FAILED", "refused the user name or the password", "speaks TLS")
	s.expect(s.hosts[0].journal(), "client=192.0.2.100:")
	s.checkUnit()
	s.checkClosedDoors()
	s.write("before")

	upgrade := s.section("Upgrading")
	s.follow(upgrade[:1])
	for _, host := range s.hosts {
		s.follow(upgrade[1:], host)
		s.write(host.name)
	}
	s.renew()
	s.replace()

	for _, b := range s.blocks {
		if !b.ran {
			t.Errorf("a block under %q was not run", b.section)
		}
	}
	s.checkNoPasswordIsKept()
}

func (s *site) checkNoPasswordIsKept() {
	search := func(m *machine) string {
		output, _ := exec.Command("grep", "-rlF", "-e", strings.TrimSpace(s.workstation.run(s.T, "cat *.password")), m.folder).Output() // No match is status 1.
		return string(output)
	}
	s.expect(search(s.workstation), "admin.properties")
	for _, host := range s.hosts {
		if files := search(host); files != "" {
			s.Errorf("%s has a password in:\n%s", host.name, files)
		}
	}
}

const recordsEachTime = 1000

func (s *site) write(label string) {
	s.workstation.run(s.T, fmt.Sprintf("seq -f '%s-%%g:%[1]s' %d | millrace produce orders --key-separator : --client-config shop.properties", label, recordsEachTime))
}

func (s *site) checkUnit() {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		s.Log("the unit is not verified, since there is no systemd-analyze")
		return
	}
	// It only warns of a line that it ignores, so any output is a failure.
	const unit = "/etc/systemd/system/millrace.service"
	if said := s.hosts[0].run(s.T, "systemd-analyze verify "+unit); said != "" {
		s.Errorf("systemd-analyze says: %s", said)
	}
	said, _ := s.hosts[0].try(s.Context(), "sed s/^Restart=/Restrat=/ "+unit+" > /tmp/bad.service; systemd-analyze verify /tmp/bad.service")
	s.expect(said, "Restrat")
}

// checkClosedDoors tries the two ports that the page's own check leaves out.
func (s *site) checkClosedDoors() {
	s.expect(s.workstation.run(s.T, "curl -s --cacert ca.crt -o /dev/null -w '%{http_code}' https://host1:9094/metrics"), "401")
	said, _ := s.workstation.try(s.Context(), "millrace topic list --client-config admin.properties --bootstrap host1:9093")
	s.expect(said, "wants a client certificate")
}

func (s *site) renew() {
	const served = `for host in host1 host2 host3; do
		openssl s_client -connect $host:9092 -CAfile ca.crt < /dev/null 2> /dev/null | openssl x509 | cmp - $host.crt
	done`
	s.follow(s.section("2."))
	if _, err := s.workstation.try(s.Context(), served); err == nil {
		s.Error("the brokers seem to serve certificates that they have not been given")
	}
	s.follow(s.section("Renewing"), s.hosts[:]...)
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		if output, err := s.workstation.try(s.Context(), served); err == nil {
			return
		} else if time.Now().After(deadline) {
			s.Fatalf("the brokers do not serve their new certificates: %v\n%s", err, output)
		}
	}
}

// replace loses one host, and then a second, so that the cluster depends on what the new one was given.
func (s *site) replace() {
	s.hosts[2].powerOff()
	must(s.T, os.RemoveAll(s.hosts[2].folder))
	s.write("without")
	s.newHost(2)
	s.follow(s.section("4."), s.hosts[2])
	s.follow(s.section("Replacing"))

	s.hosts[0].powerOff()
	s.write("after")
	read := s.workstation.run(s.T, "millrace consume orders --to-end --client-config billing.properties --bootstrap host3:9092")
	counts := map[string]int{}
	for _, value := range strings.Fields(read) {
		counts[value]++
	}
	want := map[string]int{"tea": 1}
	for _, label := range []string{"before", "host1", "host2", "host3", "without", "after"} {
		want[label] = recordsEachTime
	}
	if !maps.Equal(counts, want) {
		s.Errorf("the topic holds %v, want %v", counts, want)
	}
}
