package claims

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored/storedtest"
	"github.com/millrace/millrace/bench/summary"
)

// replicatedMadeUp is results that a test fills.
type replicatedMadeUp struct{ *Results }

type replicatedValues = map[string]float64

// add makes three rounds of a case on some brokers.
func (m replicatedMadeUp) add(survey, name string, values replicatedValues, brokers ...contestant) *observation.Set {
	if m.surveys[survey] == nil {
		m.surveys[survey] = &observation.Set{Name: survey, Complete: true}
	}
	set := m.surveys[survey]
	for i := range 3 * len(brokers) {
		run := observation.Run{System: brokers[i/3].id, Case: name, Round: i%3 + 1, Values: maps.Clone(values), Latencies: map[string]*latency.Histogram{}}
		for _, quantity := range []string{"rate", "metadata", "produce"} {
			if _, has := values[quantity]; has {
				run.Values[quantity] += float64(i % 3)
				run.Latencies[quantity] = latency.New()
				run.Latencies[quantity].Record(time.Duration(run.Values[quantity]) * time.Microsecond)
			}
		}
		set.Runs = append(set.Runs, run)
	}
	return set
}

func (m replicatedMadeUp) expect(t *testing.T, claim Claim, verdict Verdict, phrase string) {
	t.Helper()
	finding, err := claim.Judge(m.Results)
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Join(finding.Text, " ")
	if finding.Verdict != verdict || !strings.Contains(finding.Summary+" "+text, phrase) {
		t.Errorf("want %q with %q, got %q: %s %s", verdict, phrase, finding.Verdict, finding.Summary, text)
	}
	if len(strings.Fields(finding.Summary)) > 30 {
		t.Errorf("the summary is too long: %s", finding.Summary)
	}
}

func TestClaimsAboutClustersNeedResults(t *testing.T) {
	for _, claim := range []Claim{acksClaim, failoverClaim, inSyncClaim, quorumSizeClaim, partitionsClaim} {
		m := replicatedMadeUp{Open(t.TempDir())}
		for _, name := range []string{"failover", "power-loss", "quorum-size", "partitions"} {
			m.add(name, "none", nil)
		}
		if _, err := claim.Judge(m.Results); !errors.Is(err, ErrNotMeasured) {
			t.Errorf("%s: got %v", claim.ID, err)
		}
	}
}

func TestFailoverFallsToOneLostRecordOrOneFailedRun(t *testing.T) {
	m := replicatedMadeUp{Open(t.TempDir())}
	set := m.add("failover", "leader-killed", replicatedValues{"promised": 100, "silence": 2e6}, both...)
	m.expect(t, failoverClaim, Reproduced, "0 of 300")
	m.expect(t, failoverClaim, Reproduced, "At default timeouts")
	set.Runs[0].Values["lost"] = 1
	m.expect(t, failoverClaim, Conditional, "On Millrace a run lost")
	set.Runs[3].Error = "no follower took over"
	m.expect(t, failoverClaim, NotReproduced, "left out: 1 on Kafka (no follower took over)")
	for i := range set.Runs {
		set.Runs[i].Error = "no follower took over"
	}
	m.expect(t, failoverClaim, NotReproduced, "Every run that killed a leader failed")
}

func TestInSyncIsJudgedPartByPart(t *testing.T) {
	made := func(paused replicatedValues, lost float64) replicatedMadeUp {
		m := replicatedMadeUp{Open(t.TempDir())}
		paused["lag_limit"], paused["paused"] = 3e6, 15e6
		m.add("failover", inSyncPaused, paused, both...)
		m.add("power-loss", "power-acks-all-cached", replicatedValues{"promised": 100, "lost": lost, "writeback_age": 30}, both...)
		return m
	}
	m := made(replicatedValues{"left_isr": 4e6, "commit_wait": 3.9e6}, 5)
	m.expect(t, inSyncClaim, Reproduced, "15 of 300")
	m.expect(t, inSyncClaim, Reproduced, "not losing power together, and leaves writing to the kernel, which here waits 30 s")
	delete(m.surveys, "power-loss")
	m.expect(t, inSyncClaim, Conditional, "Power loss was not measured")
	made(replicatedValues{"left_isr": 4e6, "commit_wait": 500}, 5).expect(t, inSyncClaim, Conditional, "waited for it on no broker")
	made(replicatedValues{"commit_wait": 500}, 0).expect(t, inSyncClaim, NotReproduced, "left the ISR on no broker")
}

func TestQuorumSizeIsJudgedForMetadataAndProduce(t *testing.T) {
	for verdict, seven := range map[Verdict]replicatedValues{
		Reproduced: {"metadata": 3000, "produce": 2000}, Conditional: {"metadata": 3000, "produce": 1050}, NotReproduced: {"metadata": 900, "produce": 1000},
	} {
		m := replicatedMadeUp{Open(t.TempDir())}
		m.add("quorum-size", "voters-1", replicatedValues{"metadata": 1000, "produce": 1000}, millrace)
		m.add("quorum-size", "voters-7", seven, millrace)
		m.expect(t, quorumSizeClaim, verdict, "no figure for Kafka")
	}
}

func TestPartitionsAreJudgedForGrowthAndScaleOut(t *testing.T) {
	made := func(rate, unread float64) replicatedMadeUp {
		m := replicatedMadeUp{Open(t.TempDir())}
		m.add("partitions", partitionsOne, replicatedValues{"rate": 1000}, both...)
		m.add("partitions", partitionsTen, replicatedValues{"rate": rate, "broker_cpu": 200}, both...)
		m.add("scale-out", "growth", replicatedValues{"promised": 100, "unread": unread}, both...)
		return m
	}
	made(9000, 0).expect(t, partitionsClaim, Reproduced, "linearly with partitions on both")
	made(1500, 0).expect(t, partitionsClaim, Conditional, "without loss on both")
	made(1500, 1).expect(t, partitionsClaim, NotReproduced, "3 of 300 (3 runs)")
}

func TestAcksIsJudgedForSpeedAndLoss(t *testing.T) {
	made := func(rateOfAll float64, killed, cut int64) replicatedMadeUp {
		m, e := replicatedMadeUp{Open(t.TempDir())}, storedtest.NewExperiment(t, manifest.Acks)
		for acks, rate := range map[string]float64{"0": 1000, "all": rateOfAll} {
			for _, producer := range []string{"sync1", "async"} {
				e.Add(manifest.Cell{ID: fmt.Sprintf("matrix-%s-acks-%s-replicas-3-cached", producer, acks), Metric: manifest.Throughput}, 2,
					func(_ bool, repeat int) *result.Result { return storedtest.Run(rate+float64(repeat), time.Millisecond) })
			}
		}
		for acks, lost := range map[string][2]int64{"0": {9, 9}, "all": {killed, cut}} {
			e.Add(manifest.Cell{ID: "fault-kill-acks-" + acks + "-cached", Metric: manifest.Loss, Fault: manifest.Kill}, 1, func(bool, int) *result.Result {
				run := storedtest.Lose(storedtest.Run(1000, time.Millisecond), lost[0])
				run.Events = []result.Event{{Name: "kill"}}
				return run
			})
			m.add("power-loss", "power-acks-"+acks+"-cached", replicatedValues{"promised": 100, "lost": float64(lost[1])}, both...)
		}
		m.add("power-loss", "power-acks-all-flushed", replicatedValues{"promised": 100}, both...)
		var err error
		if m.experiments["acks"], err = summary.Load(e.Save()); err != nil {
			t.Fatal(err)
		}
		return m
	}
	made(500, 0, 0).expect(t, acksClaim, Reproduced, "survived power loss")
	made(500, 0, 4).expect(t, acksClaim, Conditional, "needed flushes")
	made(500, 0, 4).expect(t, acksClaim, Conditional, "Millrace waits for two replicas and Kafka for three")
	made(1000, 4, 4).expect(t, acksClaim, NotReproduced, "no safer when a leader died")

	uncontrolled := made(500, 0, 0)
	for _, group := range uncontrolled.experiments["acks"].Cell("fault-kill-acks-0-cached").Groups {
		group.Loss = nil
	}
	if finding, err := acksClaim.Judge(uncontrolled.Results); !errors.Is(err, ErrNotMeasured) {
		t.Errorf("with no kill at a weaker setting: %q, %v", finding.Verdict, err)
	}

	m := made(500, 0, 4)
	m.add("power-loss", "kill-acks-0-flushed", replicatedValues{"promised": 100, "lost": 20}, kafka)
	if finding, err := acksClaim.Judge(m.Results); err != nil || !strings.Contains(finding.Tables[0].Caption, "60 of 300 on Kafka") {
		t.Errorf("the table lacks the power cut's control: %v, %v", finding.Tables, err)
	}
}
