package main

import "testing"

func TestCompareOffsets(t *testing.T) {
	acknowledged := groupOffsets{"a": {0: 5, 1: 7}}
	if err := compareOffsets(groupOffsets{"a": {0: 5, 1: 7}}, acknowledged); err != nil {
		t.Error(err)
	}
	for name, stored := range map[string]groupOffsets{
		"behind":            {"a": {0: 5, 1: 6}},
		"ahead":             {"a": {0: 6, 1: 7}},
		"missing partition": {"a": {0: 5}},
		"extra partition":   {"a": {0: 5, 1: 7, 2: 1}},
		"missing group":     {},
	} {
		if compareOffsets(stored, acknowledged) == nil {
			t.Errorf("%s: %v passed for %v", name, stored, acknowledged)
		}
	}
}
