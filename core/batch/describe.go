package batch

import "strconv"

// String is the codec's name in compression.type.
func (c Codec) String() string {
	if names := [...]string{"none", "gzip", "snappy", "lz4", "zstd"}; c >= 0 && int(c) < len(names) {
		return names[c]
	}
	return strconv.Itoa(int(c))
}

// Records is Keys, and also shows each record as it is encoded.
func (b Batch) Records(visit func(r Keyed, encoded []byte) bool) error { return b.eachRecord(visit) }
