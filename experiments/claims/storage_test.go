package claims

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/observation"
)

// storageCases has the values of each case.
type storageCases map[string]map[string]float64

// storageTrial changes one value of one case, on the last system, and expects a verdict.
type storageTrial struct {
	name, quantity string
	value          float64
	want           Verdict
	says           string
}

// storageTry judges four rounds of the cases, with a little noise, once for each trial.
func storageTry(t *testing.T, claim Claim, systems []string, cases storageCases, trials ...storageTrial) {
	for _, trial := range trials {
		t.Run(fmt.Sprint(trial.name, " ", trial.quantity, " ", trial.value), func(t *testing.T) {
			set := observation.Set{SchemaVersion: observation.SchemaVersion, Name: claim.ID, Complete: true}
			for i, system := range systems {
				for name, given := range cases {
					for round := 1; round <= 4; round++ {
						run := observation.Run{System: system, Case: name, Round: round, Values: maps.Clone(given)}
						if name == trial.name && i == len(systems)-1 {
							run.Values[trial.quantity] = trial.value
						}
						for _, noisy := range []string{"rate", "read_rate", "broker_cpu", "append", "warm", "cold", "end_to_end"} {
							run.Values[noisy] *= 1 + float64((round+len(name))%4)/200
						}
						run.Latencies = map[string]*latency.Histogram{"end_to_end": latency.New()}
						run.Latencies["end_to_end"].Record(time.Duration(run.Values["end_to_end"]) * time.Microsecond)
						set.Runs = append(set.Runs, run)
					}
				}
			}
			dir := t.TempDir()
			if err := errors.Join(os.Mkdir(filepath.Join(dir, claim.ID), 0o777), set.Write(filepath.Join(dir, claim.ID))); err != nil {
				t.Fatal(err)
			}
			finding, err := claim.Judge(Open(dir))
			if errors.Is(err, ErrNotMeasured) {
				finding = Finding{Verdict: NotMeasured, Summary: err.Error()}
			} else if err != nil {
				t.Fatal(err)
			}
			if said := finding.Summary + " " + strings.Join(finding.Text, " "); finding.Verdict != trial.want || !strings.Contains(said, trial.says) {
				t.Errorf("got %q, want %q and the words %q, in: %s", finding.Verdict, trial.want, trial.says, said)
			}
		})
	}
}

var storageBoth = []string{"millrace", "kafka"}

func TestConstantTimeVerdicts(t *testing.T) {
	cases := storageCases{}
	for name, stored := range map[string]float64{"small": 50, "medium": 500, "large": 5000} {
		cases[name] = map[string]float64{"stored": stored, "append": 50, "warm": 40, "cold": 300, "disk": 200, "cold_missed": 1}
	}
	storageTry(t, constantTimeClaim, storageBoth, cases,
		storageTrial{want: Reproduced, says: "From 50 MB to 5 GB"},
		storageTrial{"large", "cold", 600, Conditional, "not shown for Kafka's cold fetches"},
		storageTrial{"large", "warm", 48, Reproduced, "but Kafka's warm fetches did slow"},
		storageTrial{"large", "append", 500, NotReproduced, "grew"},
		storageTrial{"large", "lost", 1, NotReproduced, "4 records lost"},
		storageTrial{"small", "cold_missed", 0.5, NotMeasured, "50% of cold reads"})
	storageTry(t, constantTimeClaim, storageBoth[:1], cases, storageTrial{want: Reproduced, says: "Only Millrace"})
	storageTry(t, constantTimeClaim, nil, cases, storageTrial{want: NotMeasured})
}

func TestSequentialVerdicts(t *testing.T) {
	storageTry(t, sequentialClaim, []string{"machine"}, storageCases{
		"memory-random-8": {"size": 8, "rate": 500}, "disk-flushed-8": {"size": 8, "rate": 1000},
		"memory-random-64": {"size": 64, "rate": 4000}, "disk-flushed-64": {"size": 64, "rate": 1000},
	},
		storageTrial{want: Conditional, says: "The disk won at 8 bytes. Memory won at 64 bytes."},
		storageTrial{"disk-flushed-64", "rate", 8000, Reproduced, "every size"},
		storageTrial{"disk-flushed-8", "rate", 100, NotReproduced, "Memory won at 8 and 64 bytes"},
		storageTrial{"disk-flushed-8", "rate", 500, NotReproduced, "Neither clearly won at 8 bytes"})
	storageTry(t, sequentialClaim, nil, nil, storageTrial{want: NotMeasured})
}

func TestZeroCopyVerdicts(t *testing.T) {
	cases := storageCases{
		"sendfile-warm": {"read_rate": 3000, "broker_cpu": 0.1},
		"sendfile-cold": {"read_rate": 1000, "broker_cpu": 0.3, "disk_share": 1},
		"copy-warm":     {"read_rate": 1500, "broker_cpu": 0.1},
	}
	storageTry(t, zeroCopyClaim, storageBoth, cases,
		storageTrial{want: Reproduced, says: "but not in sendfile's broker CPU"},
		storageTrial{"copy-warm", "read_rate", 3000, Conditional, "sendfile's rate (Millrace only)"},
		storageTrial{"copy-warm", "read_rate", 0, Conditional, "It was not measured without sendfile"},
		storageTrial{"sendfile-warm", "read_rate", 6000, Reproduced, "Millrace loses here, at 0.5×"},
		storageTrial{"sendfile-warm", "read_rate", 2400, Reproduced, "Millrace sent 1.25×"},
		storageTrial{"copy-warm", "corrupt", 1, NotReproduced, "audit"},
		storageTrial{"sendfile-warm", "disk_share", 0.5, NotMeasured, "50% of warm ones"})
	storageTry(t, zeroCopyClaim, storageBoth[:1], cases, storageTrial{"sendfile-warm", "read_rate", 1200, NotReproduced, "Neither"})
	delete(cases, "copy-warm")
	storageTry(t, zeroCopyClaim, storageBoth, cases, storageTrial{want: NotMeasured, says: "without sendfile"})
}

func TestBacklogVerdicts(t *testing.T) {
	cases := storageCases{
		"alone":         {"end_to_end": 500, "live_rate": 16000},
		"slow":          {"end_to_end": 500},
		"drain":         {"end_to_end": 600, "disk_share": 1},
		"drain-growing": {"end_to_end": 600, "disk_share": 1},
		"peak":          {"acknowledge": 900, "live_rate": 16000, "peak_rate": 80000, "peak_seconds": 1, "pace": 40000, "most_behind": 39000, "behind_at_end": 16},
	}
	storageTry(t, backlogClaim, storageBoth, cases,
		storageTrial{want: Reproduced, says: "Millrace and Kafka absorbed"},
		storageTrial{"drain", "end_to_end", 5000, Conditional, "cores a cold drain raised the live p99 on Kafka"},
		storageTrial{"slow", "end_to_end", 5000, Conditional, "cores a slow consumer raised"},
		storageTrial{"drain-growing", "end_to_end", 3e5, Conditional, "raised the live p99 on Kafka"},
		storageTrial{"drain", "end_to_end", 3e5, Conditional, "on Kafka kept up only if its batches could grow"},
		storageTrial{"slow", "end_to_end", 3e5, NotReproduced, "ms, against the rule's 250 ms"},
		storageTrial{"alone", "end_to_end", 3e5, Conditional, "leaves open whether the live p99 doubles on Kafka"},
		storageTrial{"peak", "acknowledge", 1e6, NotReproduced, "Kafka did not absorb"},
		storageTrial{"peak", "behind_at_end", 30000, NotReproduced, "Kafka did not absorb"},
		storageTrial{"slow", "lost", 16, NotReproduced, "64 records lost"},
		storageTrial{"drain", "disk_share", 0, NotMeasured, "0% of cold reads"},
		storageTrial{"drain-growing", "disk_share", 0, NotMeasured, "0% of cold reads"})
	cases["drain"]["end_to_end"] = 3e5
	storageTry(t, backlogClaim, storageBoth, cases, storageTrial{"drain-growing", "end_to_end", 2e6, NotReproduced, "Kafka's live p99 beside a drain was 2"})
}
