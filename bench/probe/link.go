package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/millrace/millrace/bench/ceilings"
)

const (
	// streams is how many connections or files a probe of bandwidth keeps busy,
	// so that one's wait is another's turn.
	streams = 4
	// slowStartTrips is the round trips that TCP is given to open its window.
	slowStartTrips = 12
)

// MeasureLink measures the path from this machine to a ServeLink at address.
// What crosses the network is enough to use that server, so make a key for the
// occasion. A quick measurement takes about half a second, and a full one about 3 s.
func MeasureLink(ctx context.Context, address, key string, quick bool) (ceilings.Path, error) {
	repeats, window := 5, 500*time.Millisecond
	if quick {
		repeats, window = 3, 130*time.Millisecond
	}
	bandwidths, roundTrips, err := sampleLink(ctx, address, key, repeats, window)
	if err != nil {
		return ceilings.Path{}, fmt.Errorf("measure the link to %s: %w", address, cmp.Or(context.Cause(ctx), err))
	}
	return ceilings.Path{Bandwidth: ceilings.Summarize(bandwidths), RoundTripMicros: ceilings.Summarize(roundTrips)}, nil
}

// sampleLink takes the round trips first, while no queue on the way is full.
func sampleLink(ctx context.Context, address, key string, repeats int, window time.Duration) (bandwidths, roundTrips []float64, err error) {
	hello := newGreeting(key)
	_, _ = rand.Read(hello.Session[:]) // It never fails.
	control, err := dialLink(ctx, address, hello, controlRole)
	if err != nil {
		return nil, nil, err
	}
	defer closeWith(ctx, control)()
	for range repeats {
		times, err := timeEach(ctx, window/5, func() error {
			_, err := askTally(control)
			return err
		})
		if err != nil {
			return nil, nil, err
		}
		roundTrips = append(roundTrips, ceilings.Summarize(times).Median)
	}

	var sending sync.WaitGroup
	defer sending.Wait()
	block := noise(streamBuffer)
	for range streams {
		stream, err := dialLink(ctx, address, hello, streamRole)
		if err != nil {
			return nil, nil, err
		}
		defer closeWith(ctx, stream)()
		sending.Go(func() { flood(stream, block) })
	}
	warmup := max(window/3, slowStartTrips*time.Duration(roundTrips[0])*time.Microsecond)
	bandwidths, err = sampleArrivals(ctx, control, warmup, repeats, window)
	return bandwidths, roundTrips, err
}

func sampleArrivals(ctx context.Context, control net.Conn, warmup time.Duration, repeats int, window time.Duration) (rates []float64, err error) {
	after := func(wait time.Duration) (tally, error) {
		select {
		case <-time.After(wait):
			return askTally(control)
		case <-ctx.Done():
			return tally{}, ctx.Err()
		}
	}
	last, err := after(warmup)
	for err == nil && len(rates) < repeats {
		var next tally
		next, err = after(window)
		// A window in which nothing arrived grows until something does.
		switch elapsed := next.Clock - last.Clock; {
		case err != nil:
		case next.Bytes > last.Bytes && elapsed > 0:
			rates, last = append(rates, float64(next.Bytes-last.Bytes)/elapsed.Seconds()), next
		case elapsed > linkPatience || elapsed <= 0:
			err = errors.New("the link carries no data")
		}
	}
	return rates, err
}

func dialLink(ctx context.Context, address string, hello greeting, role byte) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: linkPatience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// What is unsent at the end is dropped, or it would hold up the next probe of a slow link.
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.SetDeadline(time.Now().Add(linkPatience))
	hello.Role = role
	answer := []byte{0}
	if err = binary.Write(conn, binary.BigEndian, hello); err == nil {
		_, err = io.ReadFull(conn, answer)
	}
	if err != nil || answer[0] != role {
		_ = conn.Close()
		return nil, fmt.Errorf("it has another key or version, is busy, or serves no link probes: %w", cmp.Or(err, errors.New("a strange answer")))
	}
	_ = conn.SetDeadline(time.Time{})
	return conn, nil
}

func askTally(control net.Conn) (answer tally, err error) {
	_ = control.SetDeadline(time.Now().Add(linkPatience))
	if _, err = control.Write([]byte{controlRole}); err == nil {
		err = binary.Read(control, binary.BigEndian, &answer)
	}
	return answer, err
}

// flood writes block over and over until the connection is closed.
func flood(conn net.Conn, block []byte) {
	for {
		if _, err := conn.Write(block); err != nil {
			return
		}
	}
}

// sampleLoopback probes a link from this process to itself.
func sampleLoopback(ctx context.Context, window time.Duration) (bandwidth, roundTrip float64, err error) {
	listener, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		return 0, 0, err
	}
	key, served := rand.Text(), make(chan error)
	serving, stop := context.WithCancel(ctx)
	go func() { served <- ServeLink(serving, listener, key) }()
	bandwidths, roundTrips, err := sampleLink(ctx, listener.Addr().String(), key, 1, window)
	stop()
	if err = cmp.Or(<-served, err); err != nil {
		return 0, 0, err
	}
	return bandwidths[0], roundTrips[0], nil
}
