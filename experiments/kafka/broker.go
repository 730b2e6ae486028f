package kafka

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"

	"github.com/millrace/millrace/experiments/target/child"
)

const settingsFile = "server.properties"

// Listener is the HOST:PORT that a broker binds, and the one that others are told.
type Listener struct{ Bind, Advertise string }

// Broker is one node in KRaft mode. It is a controller too if it is among the Voters.
type Broker struct {
	Install *Install
	// Folder exists, and takes the settings and whatever the JVM leaves. LogDir takes the data. Both are absolute.
	Folder, LogDir string

	ID        int32
	Brokers   int // in the whole cluster
	ClusterID string
	Voters    map[int32]string
	// Replication is for other brokers, so one alone has none.
	Client, Controller, Replication Listener

	// Settings are over Kafka's defaults.
	Settings map[string]string
	// Flags are the JVM's, with its heap.
	Flags []string
}

// NewClusterID returns a random id in Kafka's form.
func NewClusterID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	id[0] &= 0x7f           // Kafka's own never begin with a hyphen.
	return base64.RawURLEncoding.EncodeToString(id[:])
}

var clusterID = regexp.MustCompile(`^\w[\w-]{21}$`)

// Tuning returns every setting that the broker is given, but those that say where it is.
func (b *Broker) Tuning() map[string]string {
	// The defaults, 3 and 2, are those advised for production, and more than a smaller cluster has.
	replicas, inSync := strconv.Itoa(min(b.Brokers, 3)), strconv.Itoa(min(b.Brokers, 3)/2+1)
	settings := map[string]string{
		"offsets.topic.replication.factor":         replicas,
		"transaction.state.log.replication.factor": replicas, "transaction.state.log.min.isr": inSync,
	}
	if b.Install.atLeast(4, 0) {
		settings["share.coordinator.state.topic.replication.factor"], settings["share.coordinator.state.topic.min.isr"] = replicas, inSync
	}
	maps.Copy(settings, b.Settings)
	return settings
}

// place returns the settings that say where the broker is.
func (b *Broker) place() map[string]string {
	roles, between := "broker", "PLAINTEXT"
	bound, advertised := []string{"PLAINTEXT://" + b.Client.Bind}, []string{"PLAINTEXT://" + b.Client.Advertise}
	if b.Brokers > 1 {
		between = "REPLICATION"
		bound, advertised = append(bound, "REPLICATION://"+b.Replication.Bind), append(advertised, "REPLICATION://"+b.Replication.Advertise)
	}
	if _, votes := b.Voters[b.ID]; votes {
		roles, bound = "broker,controller", append(bound, "CONTROLLER://"+b.Controller.Bind)
		if b.Install.atLeast(3, 9) { // Earlier releases refuse it, and go by the list of voters alone.
			advertised = append(advertised, "CONTROLLER://"+b.Controller.Advertise)
		}
	}
	var voters []string
	for _, id := range slices.Sorted(maps.Keys(b.Voters)) {
		voters = append(voters, fmt.Sprintf("%d@%s", id, b.Voters[id]))
	}
	return map[string]string{
		"process.roles": roles, "node.id": strconv.Itoa(int(b.ID)), "log.dirs": b.LogDir,
		"listeners": strings.Join(bound, ","), "advertised.listeners": strings.Join(advertised, ","),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,REPLICATION:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"inter.broker.listener.name":     between, "controller.listener.names": "CONTROLLER",
		"controller.quorum.voters": strings.Join(voters, ","),
	}
}

// serverProperties returns the broker's settings, as Java reads them.
func (b *Broker) serverProperties() ([]byte, error) {
	if strings.Contains(b.LogDir, ",") {
		return nil, fmt.Errorf("the data folder %s has a comma in its path, which Kafka would take for two folders", b.LogDir)
	}
	settings := b.place()
	maps.Copy(settings, b.Tuning())
	file := properties.NewProperties()
	file.DisableExpansion = true
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if _, _, err := file.Set(name, settings[name]); err != nil {
			return nil, err
		}
	}
	var written bytes.Buffer
	if _, err := file.Write(&written, properties.UTF8); err != nil {
		return nil, err
	}
	return escapeBeyondASCII(written.String()), nil
}

// Format writes the broker's settings and its empty storage. It comes once, before any Start.
func (b *Broker) Format(ctx context.Context) error {
	if !clusterID.MatchString(b.ClusterID) {
		return fmt.Errorf("the cluster id %q is not 16 bytes in URL-safe base64", b.ClusterID)
	}
	content, err := b.serverProperties()
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(b.Folder, settingsFile), content, 0o666); err != nil {
		return err
	}
	// The tool ends too soon to repay the optimising compiler.
	brief := []string{"-Xmx256M", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}
	command, err := b.command(brief, "kafka.tools.StorageTool", "format", "--cluster-id="+b.ClusterID, "--config", settingsFile)
	if err != nil {
		return err
	}
	return child.Run(ctx, "formatting Kafka's storage", command)
}

// Start starts the process, and does not wait for it to be ready. log, if not
// nil, is given its warnings. The caller must Stop or Kill it.
func (b *Broker) Start(name string, log io.Writer) (*child.Child, error) {
	command, err := b.command(b.Flags, "kafka.Kafka", settingsFile)
	if err != nil {
		return nil, err
	}
	command.Stderr = log
	process, err := child.Start(name, command)
	if err != nil {
		return nil, err
	}
	go func() {
		// A JVM that is killed leaves its counters for jstat behind, until the next one starts.
		<-process.Exited()
		if owner, err := user.Current(); err == nil {
			_ = os.Remove(filepath.Join("/tmp", "hsperfdata_"+owner.Username, strconv.Itoa(process.Process.Pid)))
		}
	}()
	return process, nil
}

// command keeps the JVM's own files, such as unpacked codecs and crash reports, in the broker's folder.
func (b *Broker) command(flags []string, class string, args ...string) (*exec.Cmd, error) {
	command, err := b.Install.Command(b.Folder, append(slices.Clone(flags), "-Djava.io.tmpdir="+b.Folder), class, args...)
	if err == nil {
		command.Dir, command.Env = b.Folder, plainEnvironment()
	}
	return command, err
}

// escapeBeyondASCII is needed because Java reads the file as Latin-1, and the
// library's own Latin-1 output spoils whatever is not ASCII.
func escapeBeyondASCII(text string) (escaped []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			escaped = append(escaped, byte(unit))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
