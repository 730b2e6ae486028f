package machine

import (
	"testing"
	"time"
)

func TestBusyTimeLeavesOutIdlenessAndOthersCores(t *testing.T) {
	const stat = "cpu  1 1 1 1 1 1 1 1 0 0\ncpu0 100 1 20 5000 700 2 3 4 0 0\ncpu1 900 0 0 0 0 0 0 0 0 0\nintr 5 6\n"
	if got := parseBusy(stat, func(core int) bool { return core != 1 }); got != 1300*time.Millisecond {
		t.Errorf("got %v", got)
	}
}

func TestAQuotaLowersTheUsableCores(t *testing.T) {
	for limit, want := range map[string]float64{"150000 100000\n": 1.5, "max 100000\n": 4, "": 4, "800000 100000\n": 4} {
		if got := (Machine{Cores: 4, CPUQuota: parseQuota(limit)}).UsableCores(); got != want {
			t.Errorf("%q: got %v, want %v", limit, got, want)
		}
	}
}
