package target

import "strings"

// maxTail is how much of a broker's log is kept: enough for a panic's stacks.
const maxTail = 256 << 10

// tail keeps the end of what a process wrote. It is read once the process has ended.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if extra := len(t.kept) - maxTail; extra > 0 {
		t.kept = t.kept[extra:]
	}
	return len(p), nil
}

// reason returns the line that best says why the process ended: a panic's
// first, or else the last.
func (t *tail) reason() string {
	var last string
	for line := range strings.Lines(string(t.kept)) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return line
		}
		if line != "" {
			last = line
		}
	}
	return strings.TrimPrefix(last, "millrace: ")
}
