package runner

import (
	"testing"
	"time"
)

func TestSlowAnswersDoNotLowerAStoredRate(t *testing.T) {
	const wait = 250 * time.Millisecond
	first, last := storedReading{time.Second, time.Second + wait, 500}, storedReading{2 * time.Second, 2*time.Second + wait, 1500}
	if got := last.rateSince(first); got != 1000 {
		t.Errorf("got %v records a second, want 1000", got)
	}
}
