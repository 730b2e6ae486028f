package study

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/experiments/target"
)

const (
	// diskReserve is the free space wanted beyond the largest run's data.
	diskReserve = 1e9
	reachTime   = 5 * time.Second
)

// check finds what would stop the experiment, before it has cost any time.
func (s *session) check(ctx context.Context) error {
	var checked []target.Spec
	for _, cell := range s.plan.cells {
		for _, v := range cell.Variants {
			spec := v.Spec
			if spec.Delay = cell.Delay; slices.ContainsFunc(checked, func(other target.Spec) bool { return reflect.DeepEqual(other, spec) }) {
				continue
			}
			err := s.Lab.Check(ctx, spec)
			if err == nil && spec.Kind == target.External {
				err = reach(ctx, spec.Bootstrap)
			}
			if err != nil {
				return fmt.Errorf("target %s cannot run cell %s: %w", v.Target, cell.ID, err)
			}
			checked = append(checked, spec)
		}
	}
	free, err := s.Lab.FreeBytes(s.DataDir)
	if need := s.plan.DiskBytes() + diskReserve; err == nil && free > 0 && free < need {
		return fmt.Errorf("the experiment needs %.1f GB of free disk in %s, which has %.1f GB; choose another with --data-dir",
			float64(need)/1e9, filepath.Dir(s.DataDir), float64(free)/1e9)
	}
	return err
}

// reach returns nil if any of a running cluster's addresses takes a connection within reachTime.
func reach(ctx context.Context, addresses []string) error {
	ctx, cancel := context.WithTimeout(ctx, reachTime)
	defer cancel()
	failures := make([]error, len(addresses))
	var dialing sync.WaitGroup
	for i, address := range addresses {
		dialing.Go(func() {
			var conn net.Conn
			if conn, failures[i] = new(net.Dialer).DialContext(ctx, "tcp", address); conn != nil {
				_ = conn.Close()
				cancel()
			}
		})
	}
	if dialing.Wait(); slices.Contains(failures, nil) {
		return nil
	}
	return fmt.Errorf("no broker can be reached: %w", errors.Join(failures...))
}
