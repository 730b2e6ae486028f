package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/faults/history"
)

const (
	// lineTime is how long a line waits for an answer. It is shorter than most faults,
	// so that requests which were given up arrive after later ones.
	lineTime = time.Second
	// Once the faults are over, timeouts are calmFactor times as long, so that a busy
	// machine does not pass for a cluster that has not recovered.
	calmFactor = 6
)

// errUnanswered marks a request that may yet arrive.
var errUnanswered = errors.New("no answer")

// The kinds of key in FindCoordinator.
const (
	groupKey int8 = iota
	transactionKey
)

type coordinated struct {
	kind int8
	key  string
}

// line sends single requests in exactly the versions asked for, and remembers where
// they go. One goroutine at a time may use it.
type line struct {
	config       Config
	calm         *atomic.Bool
	addresses    map[history.Broker]string
	connections  map[history.Broker]*rawclient.Conn
	leaders      map[history.Place]history.Broker
	coordinators map[coordinated]history.Broker
	// unanswered counts the requests that were sent and given up.
	unanswered int
}

func (w *Workload) newLine() *line {
	return &line{
		config: w.config, calm: &w.calm, addresses: maps.Clone(w.config.Brokers), connections: map[history.Broker]*rawclient.Conn{},
		leaders: map[history.Place]history.Broker{}, coordinators: map[coordinated]history.Broker{},
	}
}

func (l *line) stretch(timeout time.Duration) time.Duration {
	if l.calm.Load() {
		return calmFactor * timeout
	}
	return timeout
}

func ask[R kmsg.Response](ctx context.Context, l *line, broker history.Broker, request kmsg.Request) (response R, err error) {
	conn := l.connections[broker]
	if conn == nil {
		opened, err := l.config.Dial(ctx, "tcp", l.addresses[broker])
		if err != nil {
			return response, fmt.Errorf("%w from broker %d: %w", errUnanswered, broker, err)
		}
		conn = &rawclient.Conn{Conn: opened}
		l.connections[broker] = conn
	}
	ctx, cancel := context.WithTimeout(ctx, l.stretch(lineTime))
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	response, err = rawclient.Call[R](conn, request)
	if !keep() || err != nil {
		_ = conn.Close()
		delete(l.connections, broker)
	}
	if err != nil {
		l.unanswered++
		err = fmt.Errorf("%w from broker %d to %s: %w", errUnanswered, broker, kmsg.NameForKey(request.Key()), err)
	}
	return response, err
}

// forget makes the line look up leaders and coordinators again.
func (l *line) forget() {
	clear(l.leaders)
	clear(l.coordinators)
}

func (l *line) anyBroker() history.Broker {
	brokers := slices.Collect(maps.Keys(l.addresses))
	return brokers[rand.IntN(len(brokers))]
}

func (l *line) learn(broker int32, host string, port int32) {
	l.addresses[history.Broker(broker)] = net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func (l *line) refresh(ctx context.Context) error {
	response, err := ask[*kmsg.MetadataResponse](ctx, l, l.anyBroker(), rawclient.Metadata(history.TransactionTopic, history.CompactedTopic))
	if err != nil {
		return err
	}
	for _, broker := range response.Brokers {
		l.learn(broker.NodeID, broker.Host, broker.Port)
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if leader := history.Broker(p.Leader); l.addresses[leader] != "" {
				l.leaders[history.Place{Topic: *topic.Topic, Partition: history.Partition(p.Partition)}] = leader
			}
		}
	}
	return nil
}

func (l *line) leader(ctx context.Context, place history.Place) (history.Broker, error) {
	if leader, known := l.leaders[place]; known {
		return leader, nil
	}
	err := l.refresh(ctx)
	if leader, known := l.leaders[place]; known {
		return leader, nil
	}
	return 0, cmp.Or(err, error(kerr.LeaderNotAvailable))
}

// askCoordinator finds the coordinator first, unless it is known.
func askCoordinator[R kmsg.Response](ctx context.Context, l *line, of coordinated, request kmsg.Request) (response R, err error) {
	if _, known := l.coordinators[of]; !known {
		found, err := ask[*kmsg.FindCoordinatorResponse](ctx, l, l.anyBroker(), &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: of.key, CoordinatorType: of.kind})
		if err != nil {
			return response, err
		}
		if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
			return response, err
		}
		l.learn(found.NodeID, found.Host, found.Port)
		l.coordinators[of] = history.Broker(found.NodeID)
	}
	return ask[R](ctx, l, l.coordinators[of], request)
}

func (l *line) close() {
	for _, conn := range l.connections {
		_ = conn.Close()
	}
}
