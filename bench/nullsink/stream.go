package nullsink

import (
	"bufio"
	"encoding/binary"
)

// stream reads the fields of one request after another as they arrive. After
// the first fault every field is zero.
type stream struct {
	source   *bufio.Reader
	left     int  // bytes of the request
	flexible bool // lengths are compact, and structures end in tagged fields
	failed   bool
}

var zeros [16]byte

// begin reads the size of the next request.
func (s *stream) begin() {
	s.left, s.flexible = 4, false
	s.left = int(s.int32())
}

// take returns the next n bytes, which last until the next call. After a fault
// it returns up to 16 zeros.
func (s *stream) take(n int) []byte {
	if s.claim(n) {
		field, err := s.source.Peek(n)
		if err == nil {
			_, _ = s.source.Discard(n) // They are buffered.
			return field
		}
		s.failed = true
	}
	return zeros[:min(max(n, 0), len(zeros))]
}

func (s *stream) skip(n int) {
	if s.claim(n) {
		_, err := s.source.Discard(n)
		s.failed = err != nil
	}
}

func (s *stream) claim(n int) bool {
	s.failed = s.failed || n < 0 || n > s.left
	s.left -= n
	return !s.failed
}

func (s *stream) int16() int16 { return int16(binary.BigEndian.Uint16(s.take(2))) }
func (s *stream) int32() int32 { return int32(binary.BigEndian.Uint32(s.take(4))) }

func (s *stream) uvarint() int {
	var value int
	for shift := 0; shift < 32; shift += 7 {
		next := s.take(1)[0]
		if value |= int(next&0x7f) << shift; next < 0x80 {
			return value
		}
	}
	s.failed = true
	return 0
}

// length reads the length of an array or of bytes. Null counts as empty.
func (s *stream) length() int {
	if s.flexible {
		return max(s.uvarint()-1, 0)
	}
	return max(int(s.int32()), 0)
}

// text reads a string, which lasts until the next call.
func (s *stream) text() []byte {
	if s.flexible {
		return s.take(s.length())
	}
	return s.take(max(int(s.int16()), 0))
}

func (s *stream) skipTags() {
	if !s.flexible {
		return
	}
	for count := s.uvarint(); count > 0 && !s.failed; count-- {
		s.uvarint()
		s.skip(s.uvarint())
	}
}
