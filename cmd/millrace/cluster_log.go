package main

import (
	"bytes"
	"fmt"
	"io"
	"sync"
)

// maxLogLine is where a line without an end is broken.
const maxLogLine = 64 << 10

// clusterLog merges the logs of several brokers, a whole line at a time.
type clusterLog struct {
	mutex sync.Mutex
	out   io.Writer
}

// write drops errors, since a closed log is no reason to stop the brokers.
func (l *clusterLog) write(lines string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	_, _ = io.WriteString(l.out, lines)
}

// of returns the writer of one broker, for one goroutine.
func (l *clusterLog) of(id int) io.Writer { return &brokerLog{log: l, id: id} }

type brokerLog struct {
	log     *clusterLog
	id      int
	partial []byte
}

func (b *brokerLog) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		b.partial = append(b.partial, piece...)
		line, whole := bytes.CutSuffix(b.partial, []byte("\n"))
		if !whole && len(line) < maxLogLine {
			continue
		}
		// A broker's last words are reported with its end, and once is enough.
		if !bytes.HasPrefix(line, []byte("millrace: ")) {
			b.log.write(fmt.Sprintf("[broker %d] %s\n", b.id, line))
		}
		b.partial = b.partial[:0]
	}
	return len(p), nil
}
