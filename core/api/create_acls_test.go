package api

import (
	"testing"
	"time"
)

func TestTheLargestChangeOfACLsGetsMoreTimeButLessThanAClientWaits(t *testing.T) {
	const clientsWait = 30 * time.Second // Java's request.timeout.ms
	if timeout := aclTimeout(max(maxCreatedACLs, maxDeletedACLs)); timeout < 4*ownTimeout || timeout >= clientsWait {
		t.Errorf("it gets %v", timeout)
	}
}
