package netio

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// sweepInterval is how often idle and stalled connections are looked for.
	sweepInterval = 250 * time.Millisecond

	// While others wait for the budget, a frame may take stallGrace, and a second
	// more for each stallRate bytes that have come, but not fall silent for stallSilence.
	stallGrace, stallSilence = time.Second, 2 * time.Second
	stallRate                = 256 << 10
	// While none waits, it may take Limits.RequestSilence, and a second more for each trickleRate bytes.
	trickleRate = 1 << 10
	// unreadFrame is more than the loop and crypto/tls can have read ahead.
	unreadFrame = 256 << 10
	// crowdPatience and two round trips are all the silence allowed to a suspect: see ranDry.
	crowdPatience = 25 * time.Millisecond

	// Past fewConnections, sockets share unsentBytes of the kernel's memory for
	// what their clients have no room for. Each may have leastUnsent.
	fewConnections, unsentBytes, leastUnsent = 64, 128 << 20, 32 << 10
)

func (s *Server) sweep() {
	sweeps := time.NewTicker(sweepInterval)
	defer sweeps.Stop()
	for {
		select {
		case <-sweeps.C:
		case <-s.ctx.Done():
			return
		}
		s.clock.Store(int64(time.Since(s.started)))
		all := s.all()
		for _, c := range all {
			c.checkProgress()
		}
		s.shedUnread(all)
	}
}

func (c *connection) silence() time.Duration { return c.server.now() - time.Duration(c.active.Load()) }

// checkProgress cuts off a client that is slow to authenticate, is idle, has stopped
// reading, or has stopped in the middle of a frame. One that waits for the broker is none of these.
func (c *connection) checkProgress() {
	now, silence, limits := c.server.now(), c.silence(), &c.server.limits
	var cause error
	c.mu.Lock()
	e := c.filling
	slower := func(grace, rate time.Duration) bool {
		return e != nil && now-e.began-time.Duration(e.filled.Load())*time.Second/rate > grace
	}
	switch {
	case !c.authenticated.Load() && now-c.opened > limits.Authentication+sweepInterval:
		cause = errSlowLogin
	case e != nil && e.reservation.wanted() && (silence > stallSilence || slower(stallGrace, stallRate)):
		cause = errStalled
		c.server.crowdUntil.Store(int64(now + stallSilence))
	case (e != nil || c.midHead.Load()) && silence > limits.RequestSilence+sweepInterval, slower(limits.RequestSilence+sweepInterval, trickleRate):
		cause = errHalfSent
	case (len(c.queue) == 0 || c.writing) && silence > limits.Idle+sweepInterval:
		cause = errIdle
	}
	c.mu.Unlock()
	if cause != nil {
		c.cut(cause)
	}
}

// stalledInQueue tells that a frame's turn has come, others wait behind it, and none of it has arrived
// in all its wait. So memory is not cleared for a client that only declares the largest of requests.
func (c *connection) stalledInQueue(size int, share reservation, asked time.Duration) bool {
	if size < unreadFrame || c.server.now()-asked <= stallGrace || !share.wanted() {
		return false
	}
	n, _, _ := unix.Recvfrom(c.socket, make([]byte, 1), unix.MSG_PEEK)
	return n <= 0
}

// ranDry is called by a reading goroutine that finds the socket empty, and tells
// whether to read again. It keeps a row of stalled clients, queued for the budget,
// from each getting their grace in turn.
//
// One that sent next to nothing while it waited was not held back by TCP, so the wait
// counts against it. Any other is a suspect if it waited long, has never finished a large
// frame, and others have just been found stalled. What TCP held back comes within a round trip.
func (c *connection) ranDry() bool {
	e, s := c.reader.frame, c.server
	switch {
	case e == nil || e.began == e.asked:
	case e.filled.Load() < loopBuffer:
		c.mu.Lock()
		e.began = e.asked
		c.mu.Unlock()
		c.checkProgress()
	case !c.reader.proven && e.began-e.asked >= stallGrace && e.reservation.wanted() && s.now() < time.Duration(s.crowdUntil.Load()):
		for deadline := time.Now().Add(crowdPatience + 2*roundTrip(c.socket)); time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
			if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(c.socket), Events: unix.POLLIN}}, 0); ready != 0 {
				return true
			}
		}
		s.crowdUntil.Store(int64(s.now() + stallSilence))
		c.cut(errStalled)
	}
	return false
}

// holdUnread counts the memory of responses that wait for this client. Zero ends the count.
func (c *connection) holdUnread(bytes int) {
	c.server.unread.Add(int64(bytes) - c.unread.Swap(int64(bytes)))
}

// shedUnread cuts clients that have stopped reading, largest response first, while there are too many.
func (s *Server) shedUnread(all []*connection) {
	excess := s.unread.Load() - s.limits.UnreadBytes
	if excess <= 0 {
		return
	}
	type holder struct {
		*connection
		bytes int64
	}
	var holders []holder
	for _, c := range all {
		if bytes := c.unread.Load(); bytes > 0 && c.silence() > stallGrace {
			holders = append(holders, holder{c, bytes})
		}
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	for i := 0; i < len(holders) && excess > 0; i++ {
		holders[i].cut(errUnread)
		excess -= holders[i].bytes
	}
}

// limitUnsent keeps clients that never read from filling the kernel's memory, which
// counts against a container's cap. Bytes in flight are not limited, so neither is a long link.
func (c *connection) limitUnsent() {
	limit := 0 // The system's default.
	if count := c.server.Connections(); count > fewConnections {
		limit = max(unsentBytes>>bits.Len(uint(count-1)), leastUnsent)
	}
	if limit != c.unsentLimit {
		c.unsentLimit = limit
		_ = unix.SetsockoptInt(c.socket, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, limit)
	}
}
