//go:build !linux

package disk

import "errors"

func allocate(int, int64) error { return errors.ErrUnsupported }
