package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/millrace/millrace/core/ident"
)

// A question or its answer is a notice:
//
//	kind 1 | number 8 | content
//
// Other notices are JSON, and so start with a brace.
const (
	questionKind, answerKind = 'Q', 'A'
	exchangeHeader           = 9

	// maxAnswering bounds the questions that a broker works on at once. More are dropped.
	maxAnswering = 16 << 10
	// exchangeTime bounds the work on a question, and the wait for its answer.
	exchangeTime = 3 * time.Second
)

var errUnreachable = errors.New("the broker cannot be reached")

// Exchange carries small questions between brokers, at the rate of clients'
// requests. They share the connection that Raft's messages use, where a call
// would open one of its own. Either a question or its answer may be lost.
type Exchange struct {
	cluster *Cluster

	mu sync.Mutex
	// last starts at random, so that an answer to the process before this one matches nothing.
	last    uint64
	waiting map[uint64]chan []byte

	answer    func(context.Context, []byte) []byte
	life      context.Context
	answering int
	running   sync.WaitGroup
}

func newExchange(c *Cluster) *Exchange {
	return &Exchange{cluster: c, last: rand.Uint64(), waiting: map[uint64]chan []byte{}}
}

// Serve has questions answered, each on a goroutine of its own, until ctx ends. It
// returns once none is being answered.
func (x *Exchange) Serve(ctx context.Context, answer func(context.Context, []byte) []byte) {
	x.mu.Lock()
	x.life, x.answer = ctx, answer
	x.mu.Unlock()
	<-ctx.Done()
	x.mu.Lock()
	x.answer = nil
	x.mu.Unlock()
	x.running.Wait()
}

// Ask puts a question to another broker. It gives up once that falls silent, or
// wanted returns false.
func (x *Exchange) Ask(ctx context.Context, to ident.Broker, question []byte, wanted func() bool) ([]byte, error) {
	answered := make(chan []byte, 1)
	x.mu.Lock()
	x.last++
	number := x.last
	x.waiting[number] = answered
	x.mu.Unlock()
	defer func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.waiting, number)
	}()
	if !x.tell(to, questionKind, number, question) {
		return nil, errUnreachable
	}
	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()
	for asked := time.Now(); ; {
		select {
		case answer := <-answered:
			return answer, nil
		case <-recheck.C:
			if !x.cluster.Alive(to) || !wanted() || time.Since(asked) > exchangeTime {
				return nil, errUnreachable
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (x *Exchange) tell(to ident.Broker, kind byte, number uint64, content []byte) bool {
	notice := binary.BigEndian.AppendUint64(append(make([]byte, 0, exchangeHeader+len(content)), kind), number)
	return x.cluster.config.Peers.Tell(to, append(notice, content...))
}

// Hear takes in another broker's notice, and keeps no reference to it. It never blocks.
func (c *Cluster) Hear(from ident.Broker, notice []byte) {
	if len(notice) >= exchangeHeader && (notice[0] == questionKind || notice[0] == answerKind) {
		c.Exchange.hear(from, notice[0], binary.BigEndian.Uint64(notice[1:]), append([]byte(nil), notice[exchangeHeader:]...))
	} else {
		c.Leaders.Hear(from, notice)
	}
}

func (x *Exchange) hear(from ident.Broker, kind byte, number uint64, content []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if kind == answerKind {
		if answered := x.waiting[number]; answered != nil {
			delete(x.waiting, number)
			answered <- content
		}
		return
	}
	answer, life := x.answer, x.life
	if answer == nil || x.answering >= maxAnswering {
		return
	}
	x.answering++
	x.running.Go(func() {
		ctx, cancel := context.WithTimeout(life, exchangeTime)
		defer cancel()
		x.tell(from, answerKind, number, answer(ctx, content))
		x.mu.Lock()
		defer x.mu.Unlock()
		x.answering--
	})
}
