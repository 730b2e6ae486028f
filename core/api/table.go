package api

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/wire"
)

// A declared array length can make the decoder allocate some thirty times the
// frame, so each request has a limit to suit it.
const (
	smallRequest = 64 << 10
	// listRequest has room for every partition that a broker can hold.
	listRequest = 4 << 20
)

// route is one row of the table. Rows name no fields, so one without a rule does not compile.
type route struct {
	key kmsg.Key
	// Versions from oldest to newest are advertised.
	oldest, newest int16
	maxBytes       int
	// serve takes over the exchange.
	serve func(call, wire.Exchange, header)
	rule  rule
}

// routes drives dispatch, authorisation, ApiVersions and the documentation.
var routes []route

func init() {
	routes = []route{
		// librdkafka stops compressing unless Produce is advertised from version 0.
		{kmsg.Produce, 0, 12, math.MaxInt32, call.produce, onTopics(acl.Write)},
		{kmsg.Fetch, 4, 16, listRequest, call.fetch, onTopics(acl.Read)},
		{kmsg.ListOffsets, 1, 8, listRequest, answer(call.listOffsets), screened(call.screenListOffsets)},
		{kmsg.Metadata, 0, 12, listRequest, answer(call.metadata), screened(call.screenMetadata)},
		{kmsg.FindCoordinator, 0, 5, listRequest, answer(call.findCoordinator), screened(call.screenFindCoordinator)},
		{kmsg.ApiVersions, 0, 4, smallRequest, answer(call.apiVersions), anyone},
		{kmsg.CreateTopics, 2, 7, listRequest, answer(call.createTopics), screened(call.screenCreateTopics)},
		{kmsg.DeleteTopics, 1, 6, listRequest, answer(call.deleteTopics), screened(call.screenDeleteTopics)},
		{kmsg.DeleteRecords, 0, 2, listRequest, answer(call.deleteRecords), screened(call.screenDeleteRecords)},
		{kmsg.OffsetForLeaderEpoch, 2, 4, listRequest, answer(call.offsetForLeaderEpoch), screened(call.screenOffsetForLeaderEpoch)},
		{kmsg.DescribeConfigs, 1, 4, listRequest, answer(call.describeConfigs), screened(call.screenDescribeConfigs)},
		{kmsg.AlterConfigs, 0, 2, listRequest, answer(call.alterConfigs), screened(call.screenAlterConfigs)},
		{kmsg.DescribeLogDirs, 1, 4, listRequest, answer(call.describeLogDirs), onCluster(acl.Describe, refuseDescribeLogDirs)},
		{kmsg.CreatePartitions, 0, 3, listRequest, answer(call.createPartitions), screened(call.screenCreatePartitions)},
		{kmsg.ElectLeaders, 0, 2, listRequest, answer(call.electLeaders), onCluster(acl.Alter, refuseElectLeaders)},
		{kmsg.IncrementalAlterConfigs, 0, 1, listRequest, answer(call.incrementalAlterConfigs), screened(call.screenIncrementalAlterConfigs)},
		{kmsg.AlterPartitionAssignments, 0, 1, listRequest, answer(call.alterReassignments), onCluster(acl.Alter, refuseAlterReassignments)},
		{kmsg.ListPartitionReassignments, 0, 0, listRequest, answer(call.listReassignments), onCluster(acl.Describe, refuseListReassignments)},
		{kmsg.DescribeCluster, 0, 2, smallRequest, answer(call.describeCluster), screened(call.screenDescribeCluster)},
		{kmsg.UnregisterBroker, 0, 0, smallRequest, answer(call.unregisterBroker), onCluster(acl.Alter, refuseUnregisterBroker)},
	}
	routes = slices.Concat(routes, groupRoutes(), transactionRoutes(), accessRoutes())
	slices.SortFunc(routes, func(a, b route) int { return int(a.key) - int(b.key) })
}

func routeOf(key int16) *route {
	for i := range routes {
		if routes[i].key.Int16() == key {
			return &routes[i]
		}
	}
	return nil
}

func (r *route) serves(version int16) bool { return version >= r.oldest && version <= r.newest }

// refuse closes the connection of a request that cannot be understood, as Kafka does.
func refuse(e wire.Exchange, cause error) {
	e.ReleaseFrame()
	e.Abort(cause)
}

// header is the start of a request:
//
//	key 2 | version 2 | correlation id 4 | client id (nullable string) | tags, if flexible
type header struct {
	key, version int16
	correlation  int32
}

const fixedHeaderSize = 8

func readHeader(frame []byte) header {
	return header{int16(binary.BigEndian.Uint16(frame)), int16(binary.BigEndian.Uint16(frame[2:])), int32(binary.BigEndian.Uint32(frame[4:]))}
}

func clientIDOf(frame []byte) string {
	reader := kbin.Reader{Src: frame[fixedHeaderSize:]}
	return string(reader.Span(max(int(reader.Int16()), 0)))
}

// bodyOf returns a reader past the header.
func bodyOf(frame []byte, flexible bool) kbin.Reader {
	reader := kbin.Reader{Src: frame[fixedHeaderSize:]}
	reader.Span(max(int(reader.Int16()), 0))
	if flexible {
		skipTags(&reader)
	}
	return reader
}

func skipTags(reader *kbin.Reader) {
	for tags := reader.Uvarint(); tags > 0 && reader.Ok(); tags-- {
		reader.Uvarint()
		reader.Span(int(reader.Uvarint()))
	}
}

// decode reads a request and releases its frame, or else refuses it.
func decode(e wire.Exchange, head header) (kmsg.Request, bool) {
	request := kmsg.RequestForKey(head.key)
	request.SetVersion(head.version)
	body := bodyOf(e.Frame(), request.IsFlexible())
	err := body.Complete()
	if err == nil {
		// Decoded bytes alias their source, and the request outlives the frame.
		err = request.ReadFrom(append([]byte(nil), body.Src...))
	}
	if err != nil {
		refuse(e, fmt.Errorf("its %s request is malformed: %w", kmsg.NameForKey(head.key), err))
		return nil, false
	}
	e.ReleaseFrame()
	return request, true
}

// answer adapts a function that fills in a response, and puts its row's rule around it.
func answer[Request kmsg.Request, Response kmsg.Response](fill func(call, Request, Response)) func(call, wire.Exchange, header) {
	return func(c call, e wire.Exchange, head header) {
		request, ok := decode(e, head)
		if !ok {
			return
		}
		response := request.ResponseKind()
		if c.exempt {
			fill(c, request.(Request), response.(Response))
		} else {
			c.route.rule.screen(c, request, response, func() { fill(c, request.(Request), response.(Response)) })
		}
		if c.stage == shutOut {
			last := head.encode(response)
			last.Last = errShutOut
			e.Respond(last)
			return
		}
		head.respond(e, response)
	}
}

// begin starts a response: a length to be filled in, the correlation id, and
// tags if flexible.
func (h header) begin(flexible bool, size int) []byte {
	bytes := kbin.AppendInt32(make([]byte, 4, size), h.correlation)
	if flexible {
		bytes = append(bytes, 0)
	}
	return bytes
}

const usualResponseSize = 256

// encode returns the zero Response if a field is too long for its version.
func (h header) encode(response kmsg.Response) wire.Response {
	// ApiVersions keeps the old header, so that any client can read it.
	bytes := response.AppendTo(h.begin(response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16(), usualResponseSize))
	if bytes != nil {
		binary.BigEndian.PutUint32(bytes, uint32(len(bytes)-4))
	}
	return wire.Response{Bytes: bytes}
}

func (h header) respond(e wire.Exchange, response kmsg.Response) {
	if encoded := h.encode(response); encoded.Bytes != nil {
		e.Respond(encoded)
	} else {
		e.Abort(fmt.Errorf("the response to its %s request cannot be encoded in version %d", kmsg.NameForKey(h.key), h.version))
	}
}
