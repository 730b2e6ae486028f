package clientprops

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	dialTimeout = 5 * time.Second

	// metadataMinAge is how soon a client may ask again where a partition is.
	// franz-go's own 5 s would be measured as the broker's time to recover.
	metadataMinAge = 100 * time.Millisecond

	// minResponseLimit is franz-go's default limit on the size of a response.
	minResponseLimit = 100 << 20
)

// CommonOptions returns the options for any client, with no seed brokers.
func (c *Config) CommonOptions() []kgo.Opt {
	backoff, maxAge := milliseconds(c.RetryBackoffMs), milliseconds(c.MetadataMaxAgeMs)
	return append(c.ConnectionOptions(),
		kgo.ClientID(c.ClientID),
		kgo.MetadataMaxAge(maxAge),
		kgo.MetadataMinAge(min(metadataMinAge, maxAge)),
		kgo.RetryBackoffFn(func(int) time.Duration { return backoff }),
		kgo.RequestTimeoutOverhead(milliseconds(c.RequestTimeoutMs)),
		kgo.DisableClientMetrics(),
	)
}

// ConnectionOptions returns those of CommonOptions without which a broker may refuse a client.
func (c *Config) ConnectionOptions() []kgo.Opt {
	options := []kgo.Opt{kgo.Dialer(c.Dialer())}
	if mechanism := c.Security.SASL(); mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	return options
}

// producerOptions leaves out max.block.ms, which is why only a Producer may
// use it.
func (c *Config) producerOptions(seed uint64, transactional bool) []kgo.Opt {
	acks := map[Acks]kgo.Acks{AcksNone: kgo.NoAck(), AcksLeader: kgo.LeaderAck(), AcksAll: kgo.AllISRAcks()}
	options := append(c.CommonOptions(),
		kgo.RequiredAcks(acks[c.Acks]),
		kgo.ProducerBatchCompression(c.Codec()),
		kgo.ProducerBatchMaxBytes(int32(c.BatchSize)),
		kgo.ProducerLinger(milliseconds(c.LingerMs)),
		kgo.MaxBufferedBytes(c.BufferMemory),
		kgo.MaxBufferedRecords(c.maxBufferedRecords()),
		kgo.BrokerMaxWriteBytes(int32(c.MaxRequestSize)),
		kgo.ProduceRequestTimeout(milliseconds(c.RequestTimeoutMs)),
		kgo.RecordRetries(c.Retries),
		kgo.RecordPartitioner(c.NewPartitioner(seed)),
	)
	if !c.Idempotent {
		options = append(options, kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(c.MaxInFlight))
	} else if !transactional {
		// Otherwise retries and delivery.timeout.ms never end a batch that was sent and not answered.
		options = append(options, kgo.AllowIdempotentProduceCancellation())
	}
	if c.DeliveryTimeoutMs != Unlimited {
		options = append(options, kgo.RecordDeliveryTimeout(milliseconds(c.DeliveryTimeoutMs)))
	}
	return options
}

// Codec returns the codec that compression.type names.
func (c *Config) Codec() kgo.CompressionCodec {
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	return codecs[c.Compression]
}

// maxBufferedRecords bounds empty records, which franz-go counts as no bytes,
// by the 7 bytes that each takes in a batch.
func (c *Config) maxBufferedRecords() int { return c.BufferMemory/7 + 1 }

// ConsumerOptions returns the options for a consumer, with no seed brokers
// and nothing to consume.
func (c *Config) ConsumerOptions() []kgo.Opt {
	options := append(c.CommonOptions(),
		kgo.FetchMinBytes(int32(c.FetchMinBytes)),
		kgo.FetchMaxBytes(int32(c.FetchMaxBytes)),
		kgo.FetchMaxWait(milliseconds(c.FetchMaxWaitMs)),
		kgo.FetchMaxPartitionBytes(int32(c.MaxPartitionFetchBytes)),
		kgo.BrokerMaxReadBytes(int32(max(2*c.FetchMaxBytes, minResponseLimit))),
	)
	if !c.CheckCRCs {
		options = append(options, kgo.DisableFetchCRCValidation())
	}
	if c.IsolationLevel == ReadCommitted {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	return options
}

// Dialer returns how any client connects to a broker: with TLS if that is on,
// and without SASL. It sizes the socket's buffers before it connects, while TCP
// can still scale its window to them.
func (c *Config) Dialer() func(ctx context.Context, network, address string) (net.Conn, error) {
	send, receive := c.SendBuffer, c.ReceiveBuffer
	control := func(_, _ string, socket syscall.RawConn) error {
		var failure error
		err := socket.Control(func(fd uintptr) {
			for option, size := range map[int]int{syscall.SO_SNDBUF: send, syscall.SO_RCVBUF: receive} {
				if size != Unlimited {
					failure = errors.Join(failure, syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, option, size))
				}
			}
		})
		return errors.Join(err, failure)
	}
	plain := &net.Dialer{Timeout: dialTimeout, Control: control}
	switch config, err := c.Security.TLS(); {
	case err != nil: // Validate reports it first.
		return func(context.Context, string, string) (net.Conn, error) { return nil, err }
	case config != nil:
		return (&tls.Dialer{NetDialer: plain, Config: config}).DialContext
	}
	return plain.DialContext
}
