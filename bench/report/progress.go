package report

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/units"
)

// logInterval is how often progress is written where it cannot be overwritten.
const logInterval = 2 * time.Second

// ProgressLine shows a run's progress: on one line of a terminal, and
// otherwise as a line every few seconds.
type ProgressLine struct {
	out     io.Writer
	prefix  string
	columns int // of the terminal, or 0 if out is not one
	written time.Time
}

// NewProgressLine returns a line that begins with prefix.
func NewProgressLine(out io.Writer, prefix string) *ProgressLine {
	line := &ProgressLine{out: out, prefix: prefix}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil {
			line.columns = columns
		}
	}
	return line
}

// Show writes the state of the run. A run does not fail for want of its
// progress, so errors are dropped.
func (l *ProgressLine) Show(progress runner.Progress) {
	text := fmt.Sprintf("%s%s, %.0f of %.0f s", l.prefix, progress.Phase, progress.Elapsed.Seconds(), progress.Total.Seconds())
	if progress.ProduceRate > 0 || progress.ConsumeRate > 0 {
		text += fmt.Sprintf(": %s/s in, %s/s out", units.Short(progress.ProduceRate), units.Short(progress.ConsumeRate))
	}
	if l.columns > 0 {
		_, _ = fmt.Fprintf(l.out, "\r\x1b[K%.*s", l.columns-1, text)
	} else if time.Since(l.written) >= logInterval {
		l.written = time.Now()
		_, _ = fmt.Fprintln(l.out, text)
	}
}

// Clear takes the line off a terminal.
func (l *ProgressLine) Clear() {
	if l.columns > 0 {
		_, _ = io.WriteString(l.out, "\r\x1b[K")
	}
}
