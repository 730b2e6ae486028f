package claims

import (
	"fmt"
	"strings"

	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/units"
)

// zeroCopyGreat is the least gain that counts as great.
const zeroCopyGreat = 1.5

var zeroCopyClaim = Claim{
	ID:   "zero-copy",
	Text: "The page cache and zero-copy transfer greatly improve I/O.",
	Rule: "A gain is great if it is at least 1.5× and its 95% interval lies above 1. Three are judged on each broker: a consumer's rate from the " +
		"page cache over that from disk, its rate with sendfile over that without, and the broker's CPU time for a byte without sendfile over that with. " +
		"Reproduced if both gains in rate are great on every broker, conditional if any gain is great, and otherwise not reproduced. " +
		"Nine tenths of the cold bytes must come from the disk, and the audit must be clean.",
	Judge: zeroCopyJudge,
}

// zeroCopyGain is one of the gains, over the brokers on which it was measured.
type zeroCopyGain struct {
	name         string
	great, small []string
}

func (g *zeroCopyGain) add(b surveyed, ratio *stats.Ratio) {
	if ratio.Value >= zeroCopyGreat && *ratio.Low > 1 {
		g.great = append(g.great, b.name)
	} else {
		g.small = append(g.small, b.name)
	}
}

// zeroCopyLead sets the brokers' rates from the page cache against each other, in a sentence after a space.
func zeroCopyLead(brokers []surveyed) string {
	if len(brokers) < 2 {
		return ""
	}
	ratio, err := storageRatio(brokers[0].of("sendfile-warm"), brokers[1].of("sendfile-warm"), "read_rate")
	if err != nil {
		return ""
	}
	verb := "sent"
	if *ratio.High < 1 {
		verb = "loses here, at"
	}
	return fmt.Sprintf(" Millrace %s %s.", verb, storageChange(ratio, "Kafka's rate from the page cache"))
}

func zeroCopyJudge(results *Results) (Finding, error) {
	set, err := results.Survey("zero-copy")
	if err != nil {
		return Finding{}, err
	}
	brokers, err := storageBrokers(set, "sendfile-warm", "sendfile-cold")
	if err != nil {
		return Finding{}, err
	}
	cache, rate, cpu := zeroCopyGain{name: "the page cache's rate"}, zeroCopyGain{name: "sendfile's rate"}, zeroCopyGain{name: "sendfile's broker CPU"}
	text := fmt.Sprintf("One consumer read %s over loopback.", storageSize(medianOf(brokers[0].of("sendfile-warm"), "read_mb")))
	for _, b := range brokers {
		warm, cold, copied := b.of("sendfile-warm"), b.of("sendfile-cold"), b.of("copy-warm")
		if err := storageCheckCache(b, medianOf(cold, "disk_share"), max(medianOf(warm, "disk_share"), medianOf(copied, "disk_share"))); err != nil {
			return Finding{}, err
		}
		cached, err := storageRatio(warm, cold, "read_rate")
		if err != nil {
			return Finding{}, err
		}
		cache.add(b, cached)
		text += fmt.Sprintf(" %s sent %s MB/s from the page cache, %s.", b.name, Number(medianOf(warm, "read_rate")), storageChange(cached, "its rate from disk"))
		faster, noRate := storageRatio(warm, copied, "read_rate")
		cheaper, noCPU := storageRatio(copied, warm, "broker_cpu")
		if noRate != nil || noCPU != nil {
			text += " It was not measured without sendfile."
			continue
		}
		rate.add(b, faster)
		cpu.add(b, cheaper)
		text += fmt.Sprintf(" Sendfile gave %s. Copying took %s.",
			storageChange(faster, "the rate of copying"), storageChange(cheaper, "sendfile's "+Number(medianOf(warm, "broker_cpu"))+" broker CPU s/GB"))
		if b.contestant == kafka {
			text += " Kafka, lacking a switch, copied through a preloaded library."
		}
	}
	if len(rate.great)+len(rate.small) == 0 {
		return Finding{}, fmt.Errorf("a broker without sendfile was %w", ErrNotMeasured)
	}
	text += zeroCopyLead(brokers) + " The consumer shares the cores, and the disk's host may cache it." + storageCaveats(set, brokers)

	finding := Finding{Verdict: Conditional, Text: []string{text}, Evidence: []string{"results/zero-copy", "TestRecordsPassThroughMemoryOnceWithoutSendfileAndNeverWithIt"}}
	var great, small []string
	for _, gain := range []zeroCopyGain{cache, rate, cpu} {
		switch len(gain.great) {
		case 0:
			small = append(small, gain.name)
		case len(brokers):
			great = append(great, gain.name)
		default:
			great = append(great, gain.name+" ("+gain.great[0]+" only)")
		}
	}
	finding.Summary = fmt.Sprintf("A clear gain of %v× or more showed in %s", zeroCopyGreat, units.List(great))
	if len(small) > 0 {
		finding.Summary += ", but not in " + strings.Join(small, " or ")
	}
	finding.Summary += ", over loopback."
	switch {
	case storageFaults(set) > 0:
		finding.Verdict, finding.Summary = NotReproduced, "The audit found that consumers did not get what was written."
	case len(great) == 0:
		finding.Verdict, finding.Summary = NotReproduced, fmt.Sprintf("Neither the page cache nor sendfile showed a clear gain of %v×, over loopback.", zeroCopyGreat)
	case len(cache.great) == len(brokers) && len(rate.great) == len(brokers):
		finding.Verdict = Reproduced
	}
	return finding, nil
}
