//go:build interop

package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// copier is a driver that copies the shared topic in transactions. Its name is
// also that of its group, its transactional id and the topic that it writes.
type copier struct {
	name string
	*member
}

func (s *scenario) startCopiers() {
	for name, driver := range map[string]library{"java-copy": javaDriver(), "librdkafka-copy": python("with_confluent_kafka.py")} {
		s.createTopic(s.t, name, sharedPartitions)
		m := startNamed(s.t.Context(), s.t, name, slices.Concat(driver, []string{"copy", s.bootstrap(), sharedTopic, name}))
		s.t.Cleanup(func() { <-m.exited })
		s.copiers = append(s.copiers, copier{name, m})
	}
}

// checkCopies waits until each copier has committed all of the log, and checks its copy.
func (s *scenario) checkCopies(name string) {
	for _, c := range s.copiers {
		s.t.Run(name+"/"+c.name, func(t *testing.T) {
			await(t, func() error {
				must(t, c.ending())
				stored, err := s.committed(t.Context(), c.name, sharedTopic, sharedPartitions)
				if err != nil || !slices.Equal(stored, s.log.ends()) {
					return fmt.Errorf("the group has committed %v of %v: %w", stored, s.log.ends(), err)
				}
				// Markers reach the group and the partitions in no particular order.
				if stable, end := s.ends(t, c.name, s.admin.ListCommittedOffsets), s.ends(t, c.name, s.admin.ListEndOffsets); !slices.Equal(stable, end) {
					return fmt.Errorf("the copy is stable up to %v of %v", stable, end)
				}
				return nil
			})
			must(t, checkCopy(s.log, logOf(s.readAll(t, c.name, kgo.ReadCommitted()))))
			if checkCopy(s.log, logOf(s.readAll(t, c.name, kgo.ReadUncommitted()))) == nil {
				t.Error("the copy is exact under read_uncommitted too, so nothing was aborted")
			}
		})
	}
}

func logOf(records []*kgo.Record) topicLog {
	log := make(topicLog, sharedPartitions)
	for _, r := range records {
		log[r.Partition] = append(log[r.Partition], storedFrom(r))
	}
	return log
}

// describeCopiers has Kafka's tools show the copiers' transactions and groups, and then stops them.
func (s *scenario) describeCopiers(t *testing.T) {
	const tool = "TransactionsCommand"
	s.expect(t, tool, "list", `^java-copy [123] \d+ CompleteCommit`, `^librdkafka-copy [123] \d+ CompleteCommit`)
	// Java speaks KIP-890's second protocol, in which each transaction has an epoch.
	s.expect(t, tool, "describe --transactional-id java-copy", `^[123] java-copy \d+ [1-9]\d* CompleteCommit 60000 `)
	s.expect(t, tool, "describe-producers --topic java-copy --partition 0", `^\d+ [1-9]\d* \d+ -?\d+ \d+ None`)
	s.expect(t, groupsTool, "--list --type consumer --state", `^java-copy Consumer Stable`, `^librdkafka-copy Consumer Stable`)
	s.expect(t, groupsTool, "--describe --members --verbose --group java-copy --group librdkafka-copy",
		`^java-copy \S+ /127.0.0.1 \S+ 6 \d+ shared:0,1,2,3,4,5 \d+ shared:0,1,2,3,4,5`,
		`^librdkafka-copy \S+ /127.0.0.1 rdkafka 6 \d+ shared:0,1,2,3,4,5 \d+ shared:0,1,2,3,4,5`)
	for _, c := range s.copiers {
		must(t, c.stop())
	}
}
