package testbed

// maxLogBytes bounds a broker's log. Past it the older half is dropped, because
// a panic comes last.
const maxLogBytes = 16 << 20

// log takes one machine's output, from one goroutine.
type log struct{ kept []byte }

func (l *log) Write(output []byte) (int, error) {
	if l.kept = append(l.kept, output...); len(l.kept) > maxLogBytes {
		l.kept = l.kept[:copy(l.kept, l.kept[len(l.kept)/2:])]
	}
	return len(output), nil
}
