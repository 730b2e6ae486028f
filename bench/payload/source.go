package payload

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/millrace/millrace/bench/audit"
)

// keyAlphabet keeps keys printable. Each character holds keyBits.
const (
	keyAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	keyBits     = 6
)

// LeastKeySize returns the bytes that count different keys need.
func LeastKeySize(count int) int { return max((bits.Len(uint(count-1))+keyBits-1)/keyBits, 1) }

// Generator holds the tables that a run's producers share. It is immutable.
type Generator struct {
	keys      Keys
	sizes     []Size
	body      Body
	seed      uint64
	keyTable  []byte
	keyRanks  weights // of Zipf
	sizeRanks weights
}

// New returns the generator of a valid workload, which has at least one size.
// Make one for a run: its cost grows with the number of keys.
func New(keys Keys, sizes []Size, body Body, seed uint64) *Generator {
	g := &Generator{keys: keys, sizes: sizes, body: body, seed: seed}
	g.sizeRanks = newWeights(len(sizes), func(i int) float64 { return sizes[i].Weight })
	if !keys.Keyed() {
		return g
	}
	if keys.Distribution == Zipf {
		g.keyRanks = newWeights(keys.Count, func(i int) float64 { return math.Pow(float64(i+1), -keys.Exponent) })
	}
	// A key ends in its index, which makes it unique, and begins at random.
	g.keyTable = make([]byte, keys.Count*keys.Size)
	random, digits := newStream(seed, forKeyText, 0), LeastKeySize(keys.Count)
	for index := range keys.Count {
		key := g.Key(index)
		for place := range key {
			digit := random.next()
			if place < digits {
				digit = uint64(index) >> (keyBits * place)
			}
			key[len(key)-1-place] = keyAlphabet[digit%uint64(len(keyAlphabet))]
		}
	}
	return g
}

// Keys returns the number of different keys, which is 0 without keys.
func (g *Generator) Keys() int {
	if !g.keys.Keyed() {
		return 0
	}
	return g.keys.Count
}

// Key returns the key with an index below Keys. It stays valid and must not be changed.
func (g *Generator) Key(index int) []byte {
	return g.keyTable[index*g.keys.Size:][:g.keys.Size:g.keys.Size]
}

// Source is the records of one producer, for one goroutine. Its methods do not
// allocate. Keys, sizes and bodies are separate streams, so the order in which
// a driver asks for them changes none.
type Source struct {
	*Generator
	keyStream, sizeStream, bodyStream stream

	turn     int // the next key in a round robin
	position int // where in the file the next value begins
}

// Source returns the records of one producer, from their start.
func (g *Generator) Source(producer int) *Source {
	s := &Source{
		Generator:  g,
		keyStream:  newStream(g.seed, forKeys, producer),
		sizeStream: newStream(g.seed, forSizes, producer),
		bodyStream: newStream(g.seed, forBodies, producer),
	}
	if g.keys.Keyed() { // Producers in step would all load the same partition at once.
		s.turn = s.keyStream.below(g.keys.Count)
	}
	return s
}

// NextKeyIndex returns the index of the next record's key, or -1 without keys.
func (s *Source) NextKeyIndex() int {
	switch s.keys.Distribution {
	case RoundRobin:
		if s.turn++; s.turn == s.keys.Count {
			s.turn = 0
		}
		return s.turn
	case Uniform:
		return s.keyStream.below(s.keys.Count)
	case Zipf:
		return s.keyRanks.pick(&s.keyStream)
	}
	return -1
}

// NextKey is Key of NextKeyIndex, or nil without keys.
func (s *Source) NextKey() []byte {
	if index := s.NextKeyIndex(); index >= 0 {
		return s.Key(index)
	}
	return nil
}

// NextSize returns the length of the next record's value.
func (s *Source) NextSize() int {
	if len(s.sizes) == 1 {
		return s.sizes[0].Bytes
	}
	return s.sizes[s.sizeRanks.pick(&s.sizeStream)].Bytes
}

// Fill overwrites a whole value with the next body. The caller then writes the
// audit's stamp over the first audit.MinRecordSize bytes, which Fill leaves undefined.
func (s *Source) Fill(value []byte) {
	if data := s.body.Data; len(data) > 0 {
		for len(value) > 0 {
			n := copy(value, data[s.position:])
			value, s.position = value[n:], (s.position+n)%len(data)
		}
		return
	}
	random := len(value)
	if s.body.Compressible > 0 {
		random = max(random-int(math.Round(float64(random)*s.body.Compressible)), audit.MinRecordSize)
		clear(value[random:])
	}
	if s.body.Pool == 0 {
		s.bodyStream.fill(value[:random])
		return
	}
	member := newStream(s.seed, forPool, s.bodyStream.below(s.body.Pool))
	member.fill(value[:random])
}

// weights holds running shares that end at 1.
type weights []float64

func newWeights(count int, weight func(int) float64) weights {
	running, total := make(weights, count), 0.0
	for i := range running {
		total += weight(i)
		running[i] = total
	}
	for i := range running {
		running[i] /= total
	}
	return running
}

func (w weights) pick(random *stream) int {
	index, _ := slices.BinarySearch(w, float64(random.next()>>11)/(1<<53))
	return index
}

// stream is a counter behind a one-multiplication hash. Filling values is most
// of a producer's own work, and math/rand's generators take three multiplications.
type stream uint64

// What a stream is for.
const (
	forKeyText uint64 = iota
	forKeys
	forSizes
	forBodies
	forPool
)

// golden is 2^64 over the golden ratio: odd, with its bits evenly spread.
const golden = 0x9e3779b97f4a7c15

func newStream(seed, purpose uint64, index int) stream {
	return stream(mix(mix(mix(seed)+purpose) + uint64(index)))
}

func mix(x uint64) uint64 {
	high, low := bits.Mul64(x^golden, x^0xd6e8feb86659fd93)
	return high ^ low
}

func (s *stream) next() uint64 {
	*s += golden
	return mix(uint64(*s))
}

func (s *stream) below(n int) int {
	high, _ := bits.Mul64(s.next(), uint64(n))
	return int(high)
}

// fill writes whole words from the end, and the last may reach into the stamp.
func (s *stream) fill(value []byte) {
	state := *s
	for end := len(value); end > audit.MinRecordSize; end -= 8 {
		binary.LittleEndian.PutUint64(value[end-8:], state.next())
	}
	*s = state
}
