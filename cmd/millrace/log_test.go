package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/journal"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/inspect"
)

const (
	// Topic plain has plainBatches of one record, of which a segment holds plainPerSegment.
	plainBatches, plainPerSegment, plainValueBytes = 25, 10, 100_000
	// abortedTransactions are too many for a checkpoint to hold itself.
	abortedTransactions = 130

	sealedLog, activeLog = "plain-0/00000000000000000000.log", "plain-0/00000000000000000020.log"
)

// storedData is a stopped broker's data folder.
type storedData struct {
	*testing.T
	dir string
}

func (d storedData) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d storedData) start() (*millrace.Broker, *kadm.Client) {
	d.Helper()
	broker, err := millrace.Start(d.Context(), millrace.Config{DataDir: d.dir, Settings: map[string]string{"log.cleaner.backoff.ms": "10", "offsets.topic.num.partitions": "1"}})
	d.must(err)
	d.Cleanup(func() { _ = broker.Close() })
	return broker, kadm.NewClient(d.client(broker))
}

func (d storedData) client(broker *millrace.Broker, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker.Addr()), kgo.ProducerLinger(0))...)
	d.must(err)
	d.Cleanup(client.Close)
	return client
}

// storeData has a real broker write the topics plain, keyed, which it compacts, and paid, in transactions.
func storeData(t *testing.T) storedData {
	d, ctx := storedData{t, t.TempDir()}, t.Context()
	broker, admin := d.start()
	for topic, settings := range map[string]map[string]*string{
		"plain": {"segment.bytes": new("1048576")}, "paid": nil,
		"keyed": {"cleanup.policy": new("compact"), "max.compaction.lag.ms": new("100")},
	} {
		_, err := admin.CreateTopic(ctx, 1, 1, settings, topic)
		d.must(err)
	}
	producer := d.client(broker, kgo.ProducerBatchCompression(kgo.NoCompression()))
	for i := range 12 {
		d.must(producer.ProduceSync(ctx, &kgo.Record{Topic: "keyed", Key: fmt.Append(nil, max(i%3, i-6)), Value: bytes.Repeat([]byte("k"), 5000)}).FirstErr())
	}
	for i := range plainBatches {
		d.must(producer.ProduceSync(ctx, &kgo.Record{Topic: "plain", Value: bytes.Repeat([]byte{'a' + byte(i)}, plainValueBytes)}).FirstErr())
	}
	payer := d.client(broker, kgo.TransactionalID("payer"), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for i := range 1 + abortedTransactions + 1 {
		d.must(payer.BeginTransaction())
		record := &kgo.Record{Topic: "paid", Key: []byte("\x1b[2J"), Value: bytes.Repeat([]byte("pay "), 50), Headers: []kgo.RecordHeader{{Key: "h"}}}
		if d.must(payer.ProduceSync(ctx, record).FirstErr()); i <= abortedTransactions {
			d.must(payer.EndTransaction(ctx, i == 0))
		}
	}
	shell{T: t}.until("all of keyed is compacted", func() bool {
		logs, _ := filepath.Glob(filepath.Join(d.dir, "keyed-0", "*.log"))
		return len(logs) > 1 && filepath.Base(logs[len(logs)-1]) == "00000000000000000012.log" &&
			!slices.ContainsFunc(logs[:len(logs)-1], func(log string) bool { return !segmentlog.IsCompacted(log) })
	})
	expectOneLine(t, exitFailure, "a broker is running", "log verify", d.dir)
	expectOneLine(t, exitFailure, "a broker is running", "log dump", d.dir, "plain")
	d.must(broker.Close())
	return d
}

func (d storedData) copyFor(t *testing.T) storedData {
	copied := storedData{t, t.TempDir()}
	copied.must(os.CopyFS(copied.dir, os.DirFS(d.dir)))
	return copied
}

// one returns the first file that matches a pattern.
func (d storedData) one(pattern string) string {
	d.Helper()
	found, _ := filepath.Glob(filepath.Join(d.dir, pattern))
	if len(found) == 0 {
		d.Fatalf("there is no %s", pattern)
	}
	return found[0]
}

func (d storedData) read(pattern string) []byte {
	d.Helper()
	content, err := os.ReadFile(d.one(pattern))
	d.must(err)
	return content
}

func (d storedData) edit(pattern string, change func([]byte) []byte) {
	d.Helper()
	d.must(os.WriteFile(d.one(pattern), change(d.read(pattern)), 0o600))
}

func (d storedData) flip(pattern string, position int64) {
	d.Helper()
	d.edit(pattern, func(content []byte) []byte {
		content[position] ^= 1
		return content
	})
}

// unsaved is the nth batch that a broker could have added to plain after its last checkpoint.
func (d storedData) unsaved(n batch.Offset) []byte {
	b := batch.Batch(batchtest.Encode(batchtest.New(1, bytes.Repeat([]byte("u"), 2000))))
	b.Stamp(plainBatches+n, batch.Batch(d.read(activeLog)).Epoch())
	return b
}

func (d storedData) extend(tail ...[]byte) {
	d.edit(activeLog, func(content []byte) []byte { return append(content, slices.Concat(tail...)...) })
}

// crashWithJournal leaves two more batches flushed, of which the second is only in the journal.
func (d storedData) crashWithJournal() {
	first, second, size := d.unsaved(0), d.unsaved(1), int64(len(d.read(activeLog)))
	files, err := journal.Open(disk.OS{}, d.dir, segmentlog.Suffix, 1, slog.New(slog.DiscardHandler))
	d.must(err)
	file, err := files.Open(d.one(activeLog))
	d.must(err)
	d.must(errors.Join(file.WriteVectorAt([][]byte{first}, size), file.Flush(), file.WriteVectorAt([][]byte{second}, size+int64(len(first))), file.Flush(), file.Close()))
	name, volume := d.one("*.journal"), d.read("*.journal")
	d.must(errors.Join(files.Close(), os.WriteFile(name, volume, 0o600), os.Truncate(d.one(activeLog), size+int64(len(first)))))
}

// fingerprints has each file's content and time, and each folder's time.
func (d storedData) fingerprints() map[string]string {
	found := map[string]string{}
	d.must(filepath.WalkDir(d.dir, func(path string, entry fs.DirEntry, err error) error {
		d.must(err)
		info, err := entry.Info()
		d.must(err)
		content, _ := os.ReadFile(path)
		found[path] = fmt.Sprint(info.ModTime(), sha256.Sum256(content))
		return nil
	}))
	return found
}

// inspect runs a log command, and fails if that changes anything.
func (d storedData) inspect(words string, more ...string) (status int, stdout, stderr string) {
	d.Helper()
	before := d.fingerprints()
	status, stdout, stderr = runWords(d.Context(), words, more...)
	if !maps.Equal(before, d.fingerprints()) {
		d.Errorf("%s changed the data folder", words)
	}
	return status, stdout, stderr
}

// verify returns the summaries by topic, and the findings as "kind file offset".
func (d storedData) verify() (damaged bool, byTopic map[string]inspect.Summary, findings string) {
	d.Helper()
	var got verification
	status, stdout, stderr := d.inspect("log verify --json", d.dir)
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || (status == exitFailure) != got.Damaged {
		d.Fatalf("exit status %d, %v: %s%s", status, err, stdout, stderr)
	}
	byTopic = map[string]inspect.Summary{}
	for _, p := range got.Partitions {
		byTopic[p.Topic], got.Findings = p, append(got.Findings, p.Findings...)
	}
	var all []string
	for _, f := range got.Findings {
		all = append(all, fmt.Sprint(f.Kind, " ", filepath.Ext(f.File), " ", f.Offset))
	}
	return got.Damaged, byTopic, strings.Join(all, "; ")
}

func TestLog(t *testing.T) {
	t.Parallel()
	intact := storeData(t)
	t.Run("verify adds up intact data", func(t *testing.T) { testVerifyIntact(intact.copyFor(t)) })
	t.Run("dump", func(t *testing.T) { testDump(intact.copyFor(t)) })
	t.Run("arguments", func(t *testing.T) { testLogArguments(intact.copyFor(t)) })

	size, compacted := batch.Batch(intact.read(sealedLog)).Size(), "keyed-0/*.*.log"
	firstKept := batch.Batch(intact.read(compacted)).BaseOffset()
	const all, lengthAt, epochEnd = plainBatches, 9, 15
	for _, c := range []struct {
		name     string
		harm     func(storedData)
		findings string
		damaged  bool
		// intact is how many batches of plain can still be read.
		intact int64
	}{
		{"a record's bit", func(d storedData) { d.flip(sealedLog, 3*size+500) }, "damage .log 3", true, all - 1},
		{"two records' bits", func(d storedData) { d.flip(sealedLog, 500); d.flip(activeLog, size+500) }, "damage .log 0; damage .log 21", true, all - 2},
		{"an offset", func(d storedData) { d.flip(sealedLog, 4*size+7) }, "damage .log 4", true, all - 1},
		{"a length", func(d storedData) { d.flip(sealedLog, 5*size+lengthAt) }, "damage .log 5", true, all - 1},
		{"an epoch", func(d storedData) { d.flip(sealedLog, 6*size+epochEnd) }, "damage .log 6", true, all - 1},
		{"zeros below the checkpoint", func(d storedData) {
			d.edit(activeLog, func(content []byte) []byte { clear(content[3*size:]); return content })
		}, "damage .log 23", true, all - 2},
		{"a file cut below the checkpoint", func(d storedData) { d.must(os.Truncate(d.one(activeLog), 4*size+100)) }, "damage .log 24", true, all - 1},
		{"a file cut between batches", func(d storedData) { d.must(os.Truncate(d.one(sealedLog), 8*size)) }, "damage .log 8", true, all - 2},
		{"a missing segment", func(d storedData) { d.must(os.Remove(d.one(sealedLog))) }, "damage .log 0", true, all - plainPerSegment},
		{"a missing partition", func(d storedData) { d.must(os.RemoveAll(d.one("plain-0"))) }, "damage .log 0; damage .log 10; damage .log 20", true, 0},
		{"a compacted record's bit", func(d storedData) { d.flip(compacted, 40) }, "damage .log 0", true, all},
		{"a compacted batch's epoch", func(d storedData) { d.flip(compacted, epochEnd) }, "damage .log 0", true, all},
		{"a compacted batch's offset", func(d storedData) {
			d.edit(compacted, func(content []byte) []byte {
				batch.Batch(content).Stamp(max(firstKept-1, 1-firstKept), batch.Batch(content).Epoch())
				return content
			})
		}, "damage .log 0", true, all},
		{"an aborted transaction", func(d storedData) { d.flip("paid-0/*.aborted", 100) }, "damage  -1", true, all},
		{"another segment's index", func(d storedData) {
			d.edit("plain-0/*00.idx", func([]byte) []byte { return d.read("plain-0/*10.idx") })
		}, "wrong_index .idx -1", true, all},
		{"a whole batch past the checkpoint with a bad bit", func(d storedData) {
			d.extend(d.unsaved(0), d.unsaved(1))
			d.flip(activeLog, 5*size+500)
		}, "damage .log 25", true, all + 1},
		{"a journal's bit", func(d storedData) { d.crashWithJournal(); d.flip("*.journal", 500) }, "damage .journal -1", true, all + 1},
		{"the Raft store's log", func(d storedData) { d.flip("raft/*.log", 20) }, "damage  -1" + strings.Repeat("; harmless  -1", 3), true, all},
		{"no Raft store", func(d storedData) { d.must(os.RemoveAll(d.one("raft"))) }, "damage  -1" + strings.Repeat("; harmless  -1", 3), true, all},

		{"whole batches past the checkpoint", func(d storedData) { d.extend(d.unsaved(0), d.unsaved(1)) }, "", false, all + 2},
		{"a tail that ends too soon", func(d storedData) { d.extend(d.unsaved(0), d.unsaved(1)[:700]) }, "torn_tail .log 26", false, all + 1},
		{"a tail of zeros", func(d storedData) { d.extend(make([]byte, 4096)) }, "torn_tail .log 25", false, all},
		{"an unreplayed journal", storedData.crashWithJournal, "unreplayed_journal .journal -1", false, all + 2},
		{"an index's bit", func(d storedData) { d.flip("plain-0/*00.idx", 40) }, "harmless .idx -1", false, all},
		{"a missing index", func(d storedData) { d.must(os.Remove(d.one("plain-0/*00.idx"))) }, "", false, all},
		{"a draft of the cleaner", func(d storedData) {
			d.must(os.WriteFile(filepath.Join(d.dir, "plain-0", "00000000000000000000.7.log"), []byte("half"), 0o600))
		}, "harmless .log 0", false, all},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := intact.copyFor(t)
			c.harm(d)
			damaged, topics, findings := d.verify()
			if plain := topics["plain"]; damaged != c.damaged || findings != c.findings || plain.Batches != c.intact {
				t.Fatalf("damaged is %v with %q and %d batches; want %v with %q and %d\n%+v", damaged, findings, plain.Batches, c.damaged, c.findings, c.intact, topics)
			}
			if c.damaged {
				return
			}
			// What is called no damage must be none to a broker.
			_, admin := d.start()
			ends, err := admin.ListEndOffsets(t.Context(), "plain")
			if end := ends["plain"][0]; err != nil || end.Err != nil || end.Offset != int64(topics["plain"].End) {
				t.Errorf("a broker finds the end at %+v, %v, and verify at %d", end, err, topics["plain"].End)
			}
		})
	}
}

func testVerifyIntact(d storedData) {
	damaged, topics, findings := d.verify()
	if damaged || findings != "" || len(topics) != 3 {
		d.Fatalf("intact data has %q in %+v", findings, topics)
	}
	if p := topics["plain"]; p.Start != 0 || p.End != plainBatches || p.Checkpointed != p.End || p.Records != plainBatches || p.Segments != 3 {
		d.Errorf("plain is %+v", p)
	}
	if p := topics["keyed"]; p.End != 12 || p.Compacted == 0 || p.Records != 6 {
		d.Errorf("keyed, with 6 keys in 12 records, is %+v", p)
	}
	if p := topics["paid"]; p.Commits != 1 || p.Aborts != abortedTransactions || p.Open != 1 || p.Records != abortedTransactions+2 {
		d.Errorf("paid is %+v", p)
	}
	if status, stdout, _ := d.inspect("log verify", d.dir); status != 0 || !strings.HasSuffix(stdout, "No damage in 3 partitions.\n") {
		d.Errorf("exit status %d: %s", status, stdout)
	}
	d.flip(sealedLog, 500)
	if status, stdout, _ := d.inspect("log verify", d.dir); status != exitFailure || !strings.Contains(stdout, "DAMAGE: "+sealedLog) || !strings.Contains(stdout, "checksum") {
		d.Errorf("exit status %d: %s", status, stdout)
	}
}

func testDump(d storedData) {
	status, stdout, stderr := d.inspect("log dump --json --to 3", d.dir, "paid-0")
	var lines []dumpedBatch
	for line := range strings.Lines(stdout) {
		lines = append(lines, dumpedBatch{})
		d.must(json.Unmarshal([]byte(line), &lines[len(lines)-1]))
	}
	if status != 0 || len(lines) != 4 || lines[1].Marker != "commit" || lines[3].Marker != "abort" || lines[0].Compression != "zstd" || !lines[2].Transactional {
		d.Fatalf("exit status %d: %s%s", status, stdout, stderr)
	}
	if record := string(lines[2].Records[0]); !strings.Contains(record, `"offset":2,`) || !strings.Contains(record, `"key_base64":"G1sySg==","value":"pay pay `) ||
		!strings.Contains(record, `"headers":[{"key":"h","value":null}]`) {
		d.Errorf("an aborted record is %s", record)
	}
	if _, stdout, _ = d.inspect("log dump --from 2 --to 3", d.dir, "paid"); strings.Count(stdout, "\n") != 4 || !strings.Contains(stdout, `key="\x1b[2J"`) || !strings.Contains(stdout, "marker=abort") {
		d.Errorf("as text: %s", stdout)
	}
	d.flip(sealedLog, 500)
	status, stdout, stderr = d.inspect("log dump --no-records", d.dir, "plain")
	if status != exitFailure || strings.Count(stdout, "batch ") != plainBatches-1 || strings.Contains(stdout, "value=") || !strings.Contains(stderr, "DAMAGE") {
		d.Errorf("past damage: exit status %d: %s%s", status, stdout, stderr)
	}
}

func testLogArguments(d storedData) {
	for want, arguments := range map[int][]string{
		plainBatches + 2*abortedTransactions + 3: {"--data-dir", d.dir, "plain", "paid-0"},
		plainBatches:                             {d.one("plain-0") + "/"},
		plainBatches - 2*plainPerSegment:         {d.one(activeLog)},
		plainPerSegment:                          {d.one(sealedLog)},
	} {
		if status, stdout, stderr := d.inspect("log dump --no-records --json", arguments...); status != 0 || strings.Count(stdout, "\n") != want {
			d.Errorf("%v: exit status %d with %d batches, want %d: %s", arguments, status, strings.Count(stdout, "\n"), want, stderr)
		}
	}
	missing := filepath.Join(d.TempDir(), "missing")
	expectOneLine(d.T, exitFailure, "is not a data folder", "log verify", missing)
	expectOneLine(d.T, exitFailure, "is not a data folder", "log verify", filepath.Dir(missing))
	expectOneLine(d.T, exitFailure, `no topic or partition "plain-1"`, "log verify", d.dir, "plain-1")
	expectOneLine(d.T, exitUsage, "once", "log verify --data-dir", d.dir, d.dir)
	expectOneLine(d.T, exitUsage, "segment's .log", "log dump", d.one("plain-0/*.idx"))
	expectOneLine(d.T, exitUsage, "below --from", "log dump --from 2 --to 1", d.dir)
	if left, _ := os.ReadDir(filepath.Dir(missing)); len(left) > 0 {
		d.Errorf("a wrong path was left with %v", left)
	}
	folder, err := inspect.Open(d.dir)
	d.must(err)
	defer folder.Close()
	if _, err := millrace.Start(d.Context(), millrace.Config{DataDir: d.dir}); err == nil || !strings.Contains(err.Error(), "is locked") {
		d.Errorf("a broker that starts during an inspection gets %v", err)
	}
}
