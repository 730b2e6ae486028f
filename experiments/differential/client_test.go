package differential

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// broker is one side of a comparison.
type broker struct {
	address    string
	firstEpoch int32
	// lags is set if it answers a change of metadata before applying it, as Kafka does.
	lags bool
	// user is who the cases log in as, if anyone.
	user string
}

// client runs one case against one broker, and records what it is told.
type client struct {
	broker
	// version is that of the API that the case is about.
	version int16
	steps   []Step

	prefix, scope string
	scopes        int
	names         *Normaliser
	conn          *rawclient.Conn
	opened        []*rawclient.Conn
	// unsettled is set while the broker may not have applied a change. barriers counts the waits for that.
	unsettled bool
	barriers  int
}

// failure ends a case that cannot go on. It travels as a panic, up to record.
type failure struct{ error }

func failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// record runs a case. Its names start with prefix.
func (b broker) record(s scenario, prefix string) (steps []Step, err error) {
	c := &client{broker: b, version: s.version, prefix: prefix}
	defer func() {
		c.hangUp()
		if cause := recover(); cause != nil {
			failed, expected := cause.(failure)
			if !expected {
				panic(cause)
			}
			steps, err = c.steps, fmt.Errorf("%s: %w", c.scope, failed)
		}
	}()
	c.within(s.name, func() { s.run(c) })
	return c.steps, nil
}

// within runs a part of a case that has topics and groups of its own.
func (c *client) within(scope string, run func()) {
	outerScope, outerNames := c.scope, c.names
	c.scopes++
	c.names = &Normaliser{Prefix: fmt.Sprintf("%s%d.", c.prefix, c.scopes), Port: int32(netip.MustParseAddrPort(c.address).Port()), FirstEpoch: c.firstEpoch}
	c.scope += scope + "/"
	run()
	c.scope, c.names = outerScope, outerNames
}

func (c *client) name(short string) string { return c.names.Prefix + short }

func (c *client) dial() *rawclient.Conn { return c.dialAs(c.user) }

func (c *client) dialAs(user string) *rawclient.Conn {
	conn, err := rawclient.Dial(c.address)
	if err != nil {
		failf("%w", err)
	}
	c.opened = append(c.opened, conn)
	if user != "" {
		if _, err := conn.Login(rawclient.Account("PLAIN", user, password), 2); err != nil {
			failf("logging in: %w", err)
		}
	}
	return conn
}

func (c *client) hangUp() {
	for _, conn := range c.opened {
		_ = conn.Close()
	}
}

// controllerAPIs are those that change metadata.
var controllerAPIs = []kmsg.Key{
	kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs, kmsg.AlterPartitionAssignments,
	kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterUserSCRAMCredentials,
}

// do sends a request without recording it. It returns nil if the broker closes the connection.
func (c *client) do(request kmsg.Request) kmsg.Response {
	if slices.Contains(controllerAPIs, kmsg.Key(request.Key())) {
		c.unsettled = c.lags
	} else if c.unsettled {
		c.settle()
	}
	var response kmsg.Response
	await("a transaction to end", func() bool {
		response = c.exchange(request)
		return !stillEnding(response)
	})
	return response
}

func (c *client) exchange(request kmsg.Request) kmsg.Response {
	if c.conn == nil {
		c.conn = c.dial()
	}
	requests := []kmsg.Request{c.inOwnEpochs(request)}
	if produce, ok := request.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		// Only a later request can tell silence from a closed connection.
		requests = append(requests, &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: patience, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{}})
	}
	response := receive(c.conn, requests[len(requests)-1], c.conn.Send(requests...))
	if response == nil {
		_ = c.conn.Close()
		c.conn = nil
	}
	return response
}

func receive(conn *rawclient.Conn, request kmsg.Request, err error) kmsg.Response {
	response := request.ResponseKind()
	if request.Key() == kmsg.ApiVersions.Int16() && request.GetVersion() > request.MaxVersion() {
		response.SetVersion(0)
	}
	if err == nil {
		err = conn.Receive(response)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return nil
	}
	if err != nil {
		failf("%s: %w", kmsg.NameForKey(request.Key()), err)
	}
	return response
}

// inOwnEpochs returns a copy of a request whose leader epochs, which cases count
// from 0, count from the broker's first.
func (c *client) inOwnEpochs(request kmsg.Request) kmsg.Request {
	api := kmsg.Key(request.Key())
	if api != kmsg.Fetch && api != kmsg.ListOffsets && api != kmsg.OffsetForLeaderEpoch {
		return request
	}
	request = clone(request)
	visit("", reflect.ValueOf(request).Elem(), func(path string, v reflect.Value) {
		if IsLeaderEpoch(api, lastField(path)) && v.Int() >= 0 {
			v.SetInt(min(v.Int()+int64(c.firstEpoch), math.MaxInt32))
		}
	})
	return request
}

// ask sends a request, and records the answer for comparison.
func (c *client) ask(label string, request kmsg.Request) kmsg.Response {
	response := c.do(request)
	c.note(label, request, response)
	return response
}

func (c *client) note(label string, request kmsg.Request, response kmsg.Response) {
	step := Step{Label: c.scope + label, API: kmsg.Key(request.Key()), Version: request.GetVersion(), Answer: Answer{Value: Closed}}
	if slices.ContainsFunc(c.steps, func(other Step) bool { return other.Label == step.Label }) {
		failf("two steps are labelled %q", label)
	}
	if response != nil {
		step.Answer = c.names.Answer(response)
	}
	c.steps = append(c.steps, step)
}

// start sends a request that may have to wait, on a connection of its own. The
// function that it returns waits for the answer and records it.
func (c *client) start(label string, request kmsg.Request) func() kmsg.Response {
	conn := c.dial()
	err := conn.Send(c.inOwnEpochs(request))
	return func() kmsg.Response {
		response := receive(conn, request, err)
		c.note(label, request, response)
		return response
	}
}

// as is for a response that the case needs in order to go on.
func as[R kmsg.Response](response kmsg.Response) R {
	typed, ok := response.(R)
	if !ok {
		failf("the connection was closed in place of a %T", typed)
	}
	return typed
}

func await(what string, condition func() bool) {
	const pause = 2 * time.Millisecond
	for deadline := time.Now().Add(rawclient.Patience); !condition(); time.Sleep(pause) {
		if time.Now().After(deadline) {
			failf("gave up waiting for %s", what)
		}
	}
}

// settle waits until the broker has applied every change so far. Kafka applies
// them in order, a batch at a time, and shows a batch's settings before it acts
// on the batch. So a first marker that shows proves that the last batch was begun,
// and a second that it was finished.
func (c *client) settle() {
	topic := c.prefix + "barrier"
	if c.barriers == 0 {
		c.exchange(createTopic(topic, 1))
	}
	for range 2 {
		c.barriers++
		marker := strconv.Itoa(c.barriers)
		c.exchange(alterTopic(topic, set("segment.jitter.ms", marker)))
		await("metadata to be applied", func() bool {
			configs := as[*kmsg.DescribeConfigsResponse](c.exchange(describeTopic(topic, "segment.jitter.ms"))).Resources[0].Configs
			return len(configs) == 1 && *configs[0].Value == marker
		})
	}
	c.unsettled = false
}
