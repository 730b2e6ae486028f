//go:build !linux

package main

import "errors"

func capMemory(int, int64) error { return errors.New("a memory cap needs Linux") }
