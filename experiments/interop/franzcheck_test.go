package interop

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// franzOutcome is what `go test -json` said of one of franz-go's tests.
type franzOutcome struct {
	action string // the last: pass, fail or skip, unless the test never ended
	output string
}

// franzRequired has the tests of transactions and of KIP-848, which must be there and pass.
var franzRequired = []string{
	"TestTxnEtl", "TestTxnEtl/range", "TestTxnEtl/cooperative-sticky", "TestTxnEtl/cooperative-sticky/static",
	"TestTxnEtl/range/848", "TestTxnEtl/sticky/848", "TestTxnEtl/sticky/848/static",
	"TestGroupETL/range/848", "TestGroupETL/sticky/848", "TestGroupETL/sticky/848/static",
	"TestGroupSimple/848", "Test848RegexBrokerResolves",
}

// franzSkip is an allowed skip: what the test says, and why that is so.
type franzSkip struct{ says, why string }

var (
	noShareGroups = franzSkip{"does not support share groups", "share groups are not served"}
	noSASL        = franzSkip{"not set, skipping", "this cluster has no SASL; the part security tests it"}
)

// franzSkips has every test that skips itself.
var franzSkips = map[string]franzSkip{
	"TestShareGroup": noShareGroups, "TestShareGroupETL": noShareGroups, "TestShareGroupAckOnClose": noShareGroups,
	"TestShareGroupOffsetsAdmin": noShareGroups, "TestConsumeRegexShareSkipsInternal": noShareGroups,
	"TestSCRAMAuth": noSASL, "TestSCRAMAuthBadCredentials": noSASL, "TestOAuthAuth": noSASL,
	"TestIssueProduceBrokerTooOldFailsRecords": {"still takes produce v2", "Produce is advertised from version 0, as Kafka does, and older librdkafka needs"},
}

// franzUnchecked is what a test of KIP-848 logs when it passes without having checked its records.
const franzUnchecked = "skipping validation"

// checkFranz returns what is wrong with a run of all of franz-go's tests.
func checkFranz(outcomes map[string]*franzOutcome) (faults []error) {
	for _, name := range slices.Concat(franzRequired, slices.Sorted(maps.Keys(franzSkips))) {
		if outcomes[name] == nil {
			faults = append(faults, fmt.Errorf("%s did not run", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		outcome := outcomes[name]
		switch skip, listed := franzSkips[name]; {
		case strings.Contains(outcome.output, franzUnchecked):
			faults = append(faults, fmt.Errorf("%s left out its checks:\n%.2000s", name, outcome.output))
		case outcome.action == "pass" && listed:
			faults = append(faults, fmt.Errorf("%s no longer skips", name))
		case outcome.action == "pass", outcome.action == "skip" && listed && strings.Contains(outcome.output, skip.says):
		default:
			faults = append(faults, fmt.Errorf("%s ended with %q:\n%.2000s", name, outcome.action, outcome.output))
		}
	}
	return faults
}

func TestCheckerFindsFaultsInFranzGosRun(t *testing.T) {
	for name, test := range map[string]struct {
		test      string
		outcome   *franzOutcome
		complaint string
	}{
		"none":           {"TestOther", &franzOutcome{action: "pass"}, ""},
		"left out":       {"TestTxnEtl", nil, "did not run"},
		"skipped":        {"TestTxnEtl/range/848", &franzOutcome{"skip", "broker does not support KIP-848"}, `ended with "skip"`},
		"unchecked":      {"TestGroupETL/range/848", &franzOutcome{"pass", "stale commit encountered, skipping validation"}, "left out its checks"},
		"failed":         {"TestOther", &franzOutcome{action: "fail"}, `ended with "fail"`},
		"hung":           {"TestOther", &franzOutcome{action: "run"}, `ended with "run"`},
		"unlisted skip":  {"TestOther", &franzOutcome{"skip", noShareGroups.says}, `ended with "skip"`},
		"another reason": {"TestShareGroup", &franzOutcome{"skip", "too slow"}, `ended with "skip"`},
		"stale skip":     {"TestShareGroup", &franzOutcome{action: "pass"}, "no longer skips"},
	} {
		t.Run(name, func(t *testing.T) {
			outcomes := map[string]*franzOutcome{}
			for _, name := range franzRequired {
				outcomes[name] = &franzOutcome{action: "pass"}
			}
			for name, skip := range franzSkips {
				outcomes[name] = &franzOutcome{"skip", skip.says}
			}
			if outcomes[test.test] = test.outcome; test.outcome == nil {
				delete(outcomes, test.test)
			}
			wantComplaint(t, errors.Join(checkFranz(outcomes)...), test.complaint)
		})
	}
}
