//go:build interop

package interop

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The names that WordCount.java uses, or that Streams makes from them.
const (
	application    = "wordcount"
	linesTopic     = "lines"
	countsTopic    = "counts"
	changelogTopic = application + "-totals-changelog"
)

const streamPartitions = 3

// wordCount is a Kafka Streams application, with the cluster that it runs on and a reader of its output.
type wordCount struct {
	*cluster
	t        *testing.T
	app      *member
	starts   int
	stateDir string

	mu sync.Mutex
	// live is what a read_committed consumer has been given so far.
	live []count
}

// TestStreams kills brokers and the application, each time within a transaction, while lines keep coming.
func TestStreams(t *testing.T) {
	t.Parallel()
	w := &wordCount{cluster: startCluster(t, 3, map[string]string{"log.cleaner.backoff.ms": "200"}), t: t, stateDir: t.TempDir()}
	w.createTopic(t, linesTopic, streamPartitions)
	w.createTopic(t, countsTopic, streamPartitions)
	w.follow()
	w.start()
	stopFeeding := w.feed()
	w.awaitProgress()

	w.killBroker("the transaction's coordinator", func(transaction string) int32 { return w.transactionCoordinator(t, transaction) })
	w.killBroker("the group's coordinator", func(string) int32 { return w.coordinator(t, application) })
	// The successor has the same transactional id, and fences the open transaction.
	w.killApplication("the application")
	w.start()
	w.awaitProgress()
	w.killEveryBroker()
	w.restoreFromNothing()

	written, words := stopFeeding()
	w.await(func() error {
		if counted := len(w.counted()); counted < words {
			return fmt.Errorf("%d of %d words are counted", counted, words)
		}
		return nil
	})
	must(t, w.app.stop())

	must(t, checkCounts(written, w.counted()))
	must(t, checkCounts(written, countsIn(w.readAll(t, countsTopic, kgo.ReadCommitted()))))
	all := countsIn(w.readAll(t, countsTopic, kgo.ReadUncommitted()))
	if checkCounts(written, all) == nil {
		t.Error("the counts are exact under read_uncommitted too, so no kill made a transaction abort")
	}
	t.Logf("%d words were counted exactly, and %d more counts were aborted", words, len(all)-words)
}

func countsIn(records []*kgo.Record) (counts []count) {
	for _, r := range records {
		counts = append(counts, count{string(r.Key), int64(binary.BigEndian.Uint64(r.Value))})
	}
	return counts
}

func (w *wordCount) start() {
	w.starts++
	// RocksDB unpacks its library into the temporary folder, and a JVM that is killed leaves it there.
	args := java("WordCount", "-Djava.io.tmpdir="+w.t.TempDir(), "-XX:-UsePerfData")
	app := startNamed(w.t.Context(), w.t, fmt.Sprint("wordcount-", w.starts), append(args, w.bootstrap(), w.stateDir))
	w.t.Cleanup(func() { <-app.exited })
	w.app = app
}

// await is as the function of that name, but fails at once if the application has exited.
func (w *wordCount) await(condition func() error) {
	w.t.Helper()
	await(w.t, func() error {
		w.t.Helper()
		must(w.t, w.app.ending())
		return condition()
	})
}

// feed writes lines until the function that it returns is called. That gives how
// often each word was written, and the sum. Every line must be acknowledged.
func (w *wordCount) feed() func() (map[string]int64, int) {
	const vocabulary, lineLength, pause = 300, 8, 20 * time.Millisecond
	producer := w.newClient(w.t, kgo.DefaultProduceTopic(linesTopic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	ctx, stop := context.WithCancel(w.t.Context())
	written, lines := map[string]int64{}, 0
	var feeding sync.WaitGroup
	var failed kgo.FirstErrPromise
	feeding.Go(func() {
		// Some words are so rare that their only record in the changelog is an old one.
		random := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.2, 1, vocabulary)
		for ; ctx.Err() == nil; time.Sleep(pause) {
			words := make([]string, lineLength)
			for i := range words {
				words[i] = fmt.Sprint("word", random.Uint64())
				written[words[i]]++
			}
			lines++
			producer.Produce(w.t.Context(), kgo.StringRecord(strings.Join(words, " ")), failed.Promise())
		}
	})
	w.t.Cleanup(feeding.Wait)
	return func() (map[string]int64, int) {
		stop()
		feeding.Wait()
		ctx, cancel := context.WithTimeout(w.t.Context(), patience)
		defer cancel()
		must(w.t, producer.Flush(ctx))
		must(w.t, failed.Err())
		return written, lines * lineLength
	}
}

// follow reads the committed output as it comes, through every kill.
func (w *wordCount) follow() {
	reader := w.newClient(w.t, kgo.ConsumeTopics(countsTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var following sync.WaitGroup
	following.Go(func() {
		for w.t.Context().Err() == nil {
			// An error that the client does not get over shows as counts that never come.
			counts := countsIn(reader.PollFetches(w.t.Context()).Records())
			w.mu.Lock()
			w.live = append(w.live, counts...)
			w.mu.Unlock()
		}
	})
	w.t.Cleanup(following.Wait)
}

func (w *wordCount) counted() []count {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.live
}

// awaitProgress waits until every partition of the output has a committed end past all that it holds now, and more has been read.
func (w *wordCount) awaitProgress() {
	w.t.Helper()
	before, counted := w.ends(w.t, countsTopic, w.admin.ListEndOffsets), len(w.counted())
	w.await(func() error {
		for partition, stable := range w.ends(w.t, countsTopic, w.admin.ListCommittedOffsets) {
			if stable <= before[partition] || len(w.counted()) == counted {
				return fmt.Errorf("partition %d is stable up to %d of %v, and %d counts are read", partition, stable, before, counted)
			}
		}
		return nil
	})
}

// freeze stops the application at a moment when it has written counts and not
// committed them, so that a kill is sure to fall within a transaction. It returns the transactional id.
func (w *wordCount) freeze(victim string) (transaction string) {
	w.t.Helper()
	w.await(func() error {
		must(w.t, w.app.command.Process.Signal(syscall.SIGSTOP))
		open := w.ends(w.t, countsTopic, w.admin.ListEndOffsets).sum() - w.ends(w.t, countsTopic, w.admin.ListCommittedOffsets).sum()
		listed, err := w.admin.ListTransactions(w.t.Context(), nil, []string{"Ongoing"})
		if err != nil || len(listed) != 1 || open <= 0 {
			w.thaw()
			return errors.Join(err, fmt.Errorf("%d counts are uncommitted, and the open transactions are %v", open, listed))
		}
		transaction = listed.TransactionalIDs()[0]
		w.t.Logf("killing %s with %d counts committed and %d in an open transaction", victim, len(w.counted()), open)
		return nil
	})
	return transaction
}

func (w *wordCount) thaw() { must(w.t, w.app.command.Process.Signal(syscall.SIGCONT)) }

// killBroker demands that counting goes on while a broker is dead.
func (w *wordCount) killBroker(role string, find func(transaction string) int32) {
	victim := find(w.freeze(role))
	w.brokers[victim-1].Kill()
	w.thaw()
	w.awaitProgress()
	w.restart(w.t, victim)
	w.awaitPartitions(w.t, countsTopic, w.settled)
}

func (w *wordCount) killEveryBroker() {
	w.freeze("every broker")
	for _, broker := range w.brokers {
		broker.Kill()
	}
	w.thaw()
	w.restart(w.t, 1, 2, 3)
	w.awaitProgress()
}

func (w *wordCount) killApplication(what string) {
	w.freeze(what)
	must(w.t, w.app.command.Process.Kill())
	<-w.app.exited
}

// restoreFromNothing kills the application and deletes its state, once its changelog
// is compacted. The successor has a new transactional id, so the open transaction has to time out.
func (w *wordCount) restoreFromNothing() {
	// Each count was one record of the changelog.
	w.await(func() error {
		if counted, kept := len(w.counted()), len(w.readAll(w.t, changelogTopic, kgo.ReadCommitted())); kept > counted/2 {
			return fmt.Errorf("the changelog still has %d records for %d counts", kept, counted)
		}
		return nil
	})
	w.killApplication("the application, and deleting its state,")
	counted, distinct := w.counted(), map[string]bool{}
	for _, c := range counted {
		distinct[c.word] = true
	}
	must(w.t, os.RemoveAll(w.stateDir))
	w.start()
	w.awaitProgress()

	restored := w.restored()
	if restored < len(distinct) || restored >= len(counted) {
		w.t.Fatalf("%d records were restored, for %d words and %d counts: that is not a compacted changelog", restored, len(distinct), len(counted))
	}
	w.t.Logf("the counts of %d words were restored from the %d records that compaction left of %d", len(distinct), restored, len(counted))
}

// restored waits until the application has restored every store, and returns how many records that took the first time.
func (w *wordCount) restored() (sum int) {
	w.await(func() error {
		output, err := os.ReadFile(w.app.output)
		must(w.t, err)
		seen := map[int]bool{}
		sum = 0
		for line := range strings.Lines(string(output)) {
			var partition, records int
			if _, err := fmt.Sscanf(line, "restored %d %d\n", &partition, &records); err == nil && !seen[partition] {
				seen[partition], sum = true, sum+records
			}
		}
		if len(seen) < streamPartitions {
			return fmt.Errorf("the application has printed only %q", output)
		}
		return nil
	})
	return sum
}
