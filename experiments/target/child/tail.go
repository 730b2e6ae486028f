package child

import (
	"cmp"
	"regexp"
	"strings"
)

// maxTail is how much of a process's log is kept: enough for a panic's stacks.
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

// thrown matches the line of a Java stack trace that names the exception.
var thrown = regexp.MustCompile(`^(?:Caused by: |Exception in thread ".*" )?(?:[\w$]+\.)+([\w$]*(?:Exception|Error)\b.*)`)

// reason returns the line that best says why the process ended: the first of a
// Go panic or of Maven's errors, the innermost of the last Java exception, or else the last.
func (t *tail) reason() string {
	var exception, last string
	for line := range strings.Lines(string(t.kept)) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") || strings.HasPrefix(line, "[ERROR] ") {
			return line
		}
		if match := thrown.FindStringSubmatch(line); match != nil {
			exception = match[1]
		}
		last = cmp.Or(line, last)
	}
	return cmp.Or(exception, strings.TrimPrefix(last, "millrace: "))
}
