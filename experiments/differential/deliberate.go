package differential

import "github.com/twmb/franz-go/pkg/kmsg"

// Parts of patterns.
const (
	anything  = `.*`
	anItem    = `\{.+\}`
	number    = `-?\d+`
	unhandled = `UNKNOWN_SERVER_ERROR`
	// dropped matches the topic settings that Kafka 4 no longer has.
	dropped = `message\.(downconversion\.enable|format\.version|timestamp\.difference\.max\.ms)`
	// badLevel matches an isolation level that is neither 0 nor 1.
	badLevel = `IsolationLevel=(least|-2|-1|2|most)$`
	// fetched matches all that a Fetch gives for a partition that it can read.
	fetched = `\.(HighWatermark|LastStableOffset|LogStartOffset|RecordBatches\[\d\])`
	// negativeFetch matches the requests whose numbers make Kafka's Fetch throw.
	negativeFetch = `^Fetch/(.*MaxBytes=(least|-2|-1)$|SessionID=(least|most)$|` + badLevel + `)`
	asReplica     = `^Fetch/Replica(ID|State\.ID)=(0|1|2|most)$`
	// enteredAgain and enteredAsInstance match the second join of a member of a KIP-848 group.
	enteredAgain      = `^consumers \w+/enter as the instance/`
	enteredAsInstance = `^consumers \w+/enter as an instance that it is not/`
	refusedMarker     = `^WriteTxnMarkers/Markers\[0\]\.(Committed=flipped|ProducerID=(least|-2|-1))/`
	// zombie matches an InitProducerId that names the wrong epoch while a transaction is open.
	zombie        = `^transaction ongoing/resume as the epoch (before|after)/`
	noProducer    = `^transactional batches/without a producer id/`
	twiceProduced = `^Produce/Topics(\[0\]\.Partitions)?=repeated/`
	createdByUse  = `^auto-creation/first$|^rights to Metadata that creates/with all$`
)

// Deliberates lists every way in which Millrace is meant to differ from Kafka.
var Deliberates = []Deliberate{
	// Features that Millrace does not have.
	{
		"ApiVersions lists fewer APIs, versions and features. A request for another API closes the connection.",
		"Only what works is advertised. Clients change protocol when they see more.",
		[]Matcher{
			match(kmsg.ApiVersions, ``, `^\.(ApiKeys|SupportedFeatures|FinalizedFeatures)\[[^]]+\]`, anItem, Absent),
			match(kmsg.ApiVersions, ``, `^\.ApiKeys\[\d+\]\.MaxVersion`, number, number),
			match(kmsg.ApiVersions, ``, `^\.FinalizedFeaturesEpoch`, number, `0`),
			match(kmsg.AlterClientQuotas, `^unserved/`, `^`, anItem, Closed),
		},
	},
	{
		"WriteTxnMarkers only aborts. A commit, or a negative producer id, gets `INVALID_REQUEST`.",
		"It is served for `kafka-transactions abort`. Coordinators send their markers over the peer network, and a commit from outside would tear a transaction.",
		[]Matcher{
			match(kmsg.WriteTxnMarkers, refusedMarker, `ErrorCode`, `0|`+unhandled, `INVALID_REQUEST`),
			match(kmsg.Fetch, refusedMarker, fetched, `3|`+anItem, `2|0|absent`),
			match(kmsg.DescribeProducers, refusedMarker, `CoordinatorEpoch|CurrentTxnStartOffset`, `<epoch>|-1`, `-1|0`),
		},
	},
	{
		"A topic's `compression.type` has no effect.",
		"Batches are stored and sent as the producer made them.",
		[]Matcher{match(kmsg.Fetch, `/a codec for the topic/`, `RecordBatches\[0\]\.(Attributes|CRC|Length|Records)`, anything, anything)},
	},
	{
		"A refused batch comes back without the list of the records at fault.",
		"Checking stops at the first, and the error message gives the cause.",
		[]Matcher{match(kmsg.Produce, `/(far in the future|no key to compact by|too old)/|^compaction of keys/no key$`, `ErrorRecords\[\d\]`, anItem, Absent)},
	},
	{
		"Only topics, groups and brokers have settings. Client metrics and loggers get `INVALID_REQUEST`.",
		"Those settings belong to features that Millrace does not have.",
		[]Matcher{match(kmsg.DescribeConfigs, `^resources/describe client metrics$`, `ErrorCode`, `0`, `INVALID_REQUEST`)},
	},
	{
		"A group has only the settings `consumer.session.timeout.ms`, `consumer.heartbeat.interval.ms` and `consumer.assignment.interval.ms`.",
		"The others are for share and streams groups, or for Kafka's threads.",
		[]Matcher{
			match(kmsg.IncrementalAlterConfigs, `^consumers with settings/a share group's$`, `ErrorCode`, `0`, `INVALID_CONFIG`),
			match(kmsg.DescribeConfigs, `^consumers with settings/all$`, `Configs\[(share\.|streams\.|errors\.|consumer\.assignor\.offload).*\]`, anItem, Absent),
		},
	},
	{
		"A broker setting that is unknown or has no meaning here, such as `num.io.threads`, is not described and cannot be altered.",
		"Kafka stores any name, for its plugins. Here a change that could have no effect is an error.",
		[]Matcher{
			match(kmsg.DescribeConfigs, `^broker settings/others$`, `Configs\[num\.io\.threads\]`, anItem, Absent),
			match(kmsg.IncrementalAlterConfigs, `^broker settings/validate (unknown|num\.io\.threads)$`, `ErrorCode`, `0`, `INVALID_REQUEST`),
		},
	},
	{
		"DescribeConfigs gives no documentation.",
		"It is in [Configuration](configuration.md).",
		[]Matcher{match(kmsg.DescribeConfigs, `IncludeDocumentation=`, `Documentation`, `".+"`, Null)},
	},

	// What follows from Raft.
	{
		"`__consumer_offsets` always ends at offset 0, and has size 0.",
		"Groups and offsets are the state of Raft groups, and not records.",
		[]Matcher{
			match(kmsg.ListOffsets, `the offsets topic's end$`, `\.Offset`, number, `0`),
			match(kmsg.ListOffsets, `the offsets topic's end$`, `\.LeaderEpoch`, `first\+0`, `-1`),
			match(kmsg.DescribeLogDirs, `/Topics=null$`, `\[__consumer_offsets\]\.Partitions\[0\]\.Size`, number, `0`),
		},
	},
	{
		"There is no `__transaction_state`.",
		"Transactions are state of the Raft groups that are listed as `__consumer_offsets`.",
		[]Matcher{
			// With one topic fewer, the other's id may be given another number.
			match(kmsg.Metadata, `/Topics=null$`, `^\.Topics\[(__transaction_state\]|__consumer_offsets\]\.TopicID)`, anItem+`|<id 3>`, `absent|<id 2>`),
			match(kmsg.DescribeLogDirs, `/Topics=null$`, `\[__transaction_state\]`, anItem, Absent),
			match(kmsg.ElectLeaders, `/Topics=null$`, `\[__transaction_state\]`, anItem, Absent),
		},
	},
	{
		"Compaction does not mark a batch with the time at which its tombstones go, and keeps no empty batch for a producer's sake.",
		"Both are in the replica's checkpoint. Consumers get the same records.",
		[]Matcher{
			match(kmsg.Fetch, `^compaction of tombstones/.*/the batches$`, `RecordBatches\[3\]\.Attributes`, `64`, `0`),
			match(kmsg.Fetch, `^compaction and producers/the batches$`, `RecordBatches\[2\]`, `.* NumRecords:0 .*`, Absent),
		},
	},
	{
		"A Fetch that carries a replica id is served like a consumer's.",
		"Replicas copy through Raft, so the id means nothing.",
		[]Matcher{
			match(kmsg.Fetch, asReplica, `\]\.ErrorCode`, `NOT_LEADER_FOR_PARTITION`, `0`),
			match(kmsg.Fetch, asReplica, fetched, `-1|absent`, anything),
			match(kmsg.Fetch, asReplica, `CurrentLeader\.Leader(ID|Epoch)`, `1|first\+0`, `-1`),
		},
	},
	{
		"`min.insync.replicas` is shown as a default, where Kafka shows it as set for the cluster.",
		"Kafka sets it for its eligible leader replicas. Raft's elections need none.",
		[]Matcher{
			match(kmsg.CreateTopics, ``, `Configs\[min\.insync\.replicas\]\.Source`, `3`, `5`),
			match(kmsg.DescribeConfigs, ``, `Configs\[min\.insync\.replicas\](\.ConfigSynonyms\[0\])?\.Source`, `3`, `5`),
			match(kmsg.DescribeConfigs, ``, `Configs\[min\.insync\.replicas\]\.ConfigSynonyms\[1\]`, anItem, Absent),
		},
	},

	// Limits.
	{
		"A topic of more than 10,000 partitions gets `INVALID_PARTITIONS`, where Kafka says `POLICY_VIOLATION`.",
		"The limit is on the topic, and Kafka's is on the request.",
		[]Matcher{match(kmsg.CreateTopics, `NumPartitions=most/`, `ErrorCode`, `POLICY_VIOLATION`, `INVALID_PARTITIONS`)},
	},
	{
		"DescribeGroups, ConsumerGroupDescribe, DescribeTransactions and DescribeProducers answer once for what is named twice.",
		"It bounds the response, since each copy can be large.",
		[]Matcher{
			match(kmsg.DescribeGroups, `/Groups=repeated$`, `^\.Groups\[g again\]`, anItem, Absent),
			match(kmsg.DescribeTransactions, `=repeated$`, `\[x again\]`, anItem, Absent),
			match(kmsg.DescribeProducers, `=repeated$`, `\[(t|0) again\]`, anItem, Absent),
			match(kmsg.ConsumerGroupDescribe, `/Groups=repeated$`, `^\.Groups\[g again\]`, anItem, Absent),
		},
	},
	{
		"A member id begins with at most 255 bytes of the instance or client id.",
		"It bounds a group's memory, and the id fits every version's strings.",
		[]Matcher{
			match(kmsg.JoinGroup, `^JoinGroup/InstanceID=long/`, `^\.(LeaderID|MemberID)`, `"unknownx+-<member 1>"`, `"unknownx+-<member 1>"`),
			match(kmsg.JoinGroup, `^JoinGroup/InstanceID=long/`, `^\.Members\[unknownx+-<member 1>\]`, anything, anything),
			match(kmsg.DescribeGroups, `^JoinGroup/InstanceID=long/`, `\.Members\[unknownx+-<member 1>\]`, anything, anything),
		},
	},
	{
		"A first JoinGroup that is refused leaves no empty group behind.",
		"Refused requests must not use up a coordinator's limit on groups.",
		[]Matcher{
			match(kmsg.DescribeGroups, `^JoinGroup/(ProtocolType=empty|Protocols=null)/`, `ErrorCode`, `0`, `GROUP_ID_NOT_FOUND`),
			match(kmsg.DescribeGroups, `^JoinGroup/(ProtocolType=empty|Protocols=null)/`, `State`, `"Empty"`, `"Dead"`),
		},
	},

	// Where Millrace accepts or gives more.
	{
		"Topics also have `write.caching`, and three settings that Kafka 4 dropped: `message.format.version`, " +
			"`message.downconversion.enable` and `message.timestamp.difference.max.ms`.",
		"The first [chooses when to acknowledge](durability.md). The others have no effect, and let scripts for Kafka 3 run.",
		[]Matcher{
			match(kmsg.CreateTopics, ``, `Configs\[(write\.caching|`+dropped+`)\]`, Absent, anItem),
			match(kmsg.DescribeConfigs, ``, `Configs\[(write\.caching|`+dropped+`)\]`, Absent, anItem),
			match(kmsg.IncrementalAlterConfigs, `^values/`+dropped+`=`, `ErrorCode`, `INVALID_CONFIG`, `0`),
		},
	},
	{
		"`segment.bytes` can be as low as 1024, where Kafka's least is 1 MiB.",
		"Tests of retention need small segments, which Kafka 3 allowed.",
		[]Matcher{match(kmsg.IncrementalAlterConfigs, `^values/segment\.bytes=1024$`, `ErrorCode`, `INVALID_CONFIG`, `0`)},
	},
	{
		"A Metadata request that creates a topic already describes it.",
		"The answer waits for the leaders, which saves the client a retry.",
		[]Matcher{
			match(kmsg.Metadata, createdByUse, `ErrorCode`, `UNKNOWN_TOPIC_OR_PARTITION`, `0`),
			match(kmsg.Metadata, createdByUse, `TopicID|Partitions\[0\]`, `null|absent`, anything),
		},
	},
	{
		"Fetched records end with a whole batch.",
		"Kafka fills the byte limit with the start of the next, which clients throw away.",
		[]Matcher{match(kmsg.Fetch, `^reading/.*at most`, `RecordBatches\[rest\]`, `part of a batch`, Absent)},
	},
	{
		"A tagged field of a later version of Fetch is ignored, where Kafka closes the connection.",
		"It is treated like any unknown tag.",
		[]Matcher{match(kmsg.Fetch, `^Fetch/(ReplicaState\.\w+|.*\.(ReplicaDirectoryID|HighWatermark))=`, `^`, Closed, anItem)},
	},
	{
		"An InitProducerId that resumes a transactional id unknown to the broker can be repeated, and gets the same answer.",
		"Kafka fences the repeat, which is fatal to a client that only missed the first answer.",
		[]Matcher{match(kmsg.InitProducerID, `^transaction absent/resume twice/second$`, `ErrorCode|ProducerID|ProducerEpoch`, `PRODUCER_FENCED|-1`, `0|<ProducerID 1>`)},
	},
	{
		"A Fetch lists only the aborted transactions that begin before the end of its records.",
		"Kafka may list later ones too, which clients have no use for.",
		[]Matcher{match(kmsg.Fetch, `/the later aborted, committed from 0$`, `AbortedTransactions\[0\]`, `\{FirstOffset:3 .*`, Absent)},
	},
	{
		"A static member of a KIP-848 group may join again under its own member id.",
		"Kafka says `UNRELEASED_INSTANCE_ID`, which is fatal to a client that only missed its first answer. Another member id still gets that.",
		[]Matcher{
			match(kmsg.ConsumerGroupHeartbeat, enteredAgain, `ErrorCode`, `UNRELEASED_INSTANCE_ID`, `0`),
			match(kmsg.ConsumerGroupHeartbeat, enteredAgain, `^\.(Assignment|HeartbeatIntervalMillis|MemberEpoch|MemberID)`, `null|0`, anything),
			match(kmsg.ConsumerGroupDescribe, enteredAgain, `Members\[a\]\.(MemberEpoch|Assignment\..*\.Partitions)`, `2|\[0 1\]`, `3|\[0\]`),
		},
	},

	// Kafka's faults.
	{
		"An InitProducerId that names the wrong epoch gets `PRODUCER_FENCED`, and leaves an open transaction alone.",
		"Kafka aborts the transaction before it looks at the epoch, so a fenced producer can abort its successor's.",
		[]Matcher{
			match(kmsg.InitProducerID, zombie, `ErrorCode|ProducerID|ProducerEpoch`, `0|3|<ProducerID 1>`, `PRODUCER_FENCED|-1`),
			match(kmsg.DescribeTransactions, zombie, `ProducerEpoch|State|StartTimestamp|Topics\[t\]`, anything, `1|"Ongoing"|<positive>|`+anItem),
			match(kmsg.Fetch, zombie, fetched+`|AbortedTransactions\[0\]`, `3|`+anItem, `2|0|absent`),
			match(kmsg.DescribeProducers, zombie, `Epoch|CurrentTxnStartOffset|LastSequence`, `<epoch>|2|-1`, `-1|0|1`),
		},
	},
	{
		"A transactional batch without a producer id gets `INVALID_RECORD`.",
		"Kafka stores it outside any transaction, so it is read as committed at once.",
		[]Matcher{
			match(kmsg.Produce, noProducer, `\.(ErrorCode|BaseOffset|LogStartOffset)`, `0`, `INVALID_RECORD|-1`),
			match(kmsg.Fetch, noProducer, fetched, `1|`+anItem, `0|absent`),
		},
	},
	{
		"The last stable offset is never below the log's start.",
		"After DeleteRecords into an open transaction, Kafka gives an offset that cannot be fetched.",
		[]Matcher{match(kmsg.ListOffsets, `/the stable offset after that$`, `\.Offset`, `11`, `12`)},
	},
	{
		"A member of a KIP-848 group that joins again with a new instance id keeps the partitions that were meant for it.",
		"Kafka looks them up by the instance id, and gives it none.",
		[]Matcher{
			match(kmsg.ConsumerGroupHeartbeat, enteredAsInstance, `^\.Assignment\.Topics\[<id 1>\]`, Absent, anItem),
			match(kmsg.ConsumerGroupDescribe, enteredAsInstance, `Members\[a\]\.Assignment\.TopicPartitions\[shared\]`, Absent, anItem),
		},
	},
	{
		"A static member that pauses without a member id gets `INVALID_REQUEST` in version 0 of ConsumerGroupHeartbeat too.",
		"Kafka says so in version 1, and in version 0 `FENCED_INSTANCE_ID`, although nobody has taken its place.",
		[]Matcher{match(kmsg.ConsumerGroupHeartbeat, ` to leave/MemberID=empty/`, `ErrorCode`, `FENCED_INSTANCE_ID`, `INVALID_REQUEST`)},
	},
	{
		"A partition that one Produce names twice gets both batches, and two answers.",
		"Kafka drops the first batch without an error.",
		[]Matcher{
			match(kmsg.Produce, twiceProduced, `\[(t|0) again\]`, Absent, anItem),
			match(kmsg.Fetch, twiceProduced, `\.(HighWatermark|LastStableOffset)`, `3`, `5`),
			match(kmsg.Fetch, twiceProduced, `RecordBatches\[(1\]\.\w+|2\])`, anything, anything),
		},
	},
	{
		"Bytes after a produced batch get `INVALID_RECORD`.",
		"Kafka drops them without an error, although they may be the start of another batch.",
		[]Matcher{
			match(kmsg.Produce, `/a byte too many/`, `\.(ErrorCode|BaseOffset|LogStartOffset)`, `0`, `INVALID_RECORD|-1`),
			match(kmsg.Fetch, `/a byte too many/`, fetched, `2|`+anItem, `0|absent`),
		},
	},
	{
		"A batch in a format newer than 2 gets `INVALID_RECORD`.",
		"Kafka says `CORRUPT_MESSAGE`, which clients retry, and no retry can succeed.",
		[]Matcher{match(kmsg.Produce, `/magic 3/`, `ErrorCode`, `CORRUPT_MESSAGE`, `INVALID_RECORD`)},
	},
	{
		"A repeated idempotent batch gets no append time on a topic with `CreateTime`.",
		"Kafka gives the batch's own timestamp as one, unlike in its first answer.",
		[]Matcher{
			match(kmsg.Produce, `^idempotence/(first again|first with other values|the fifth from last again)$`, `LogAppendTime`, `<positive>`, `-1`),
			match(kmsg.Produce, `^(transactions in turn/\d write|compaction and producers/its last) again$`, `LogAppendTime`, `<positive>`, `-1`),
		},
	},
	{
		"A Metadata request that names some topics by id and some by name is answered for all.",
		"Kafka leaves out those named by name, without an error.",
		[]Matcher{match(kmsg.Metadata, `^lookups/one by id and one by name$`, `^\.Topics\[other\]`, Absent, anItem)},
	},
	{
		"Fetch and ListOffsets take an unknown isolation level for `read_uncommitted`. Fetch takes a negative byte " +
			"limit for 0, and any session id in a request without a session.",
		"Kafka fails with `UNKNOWN_SERVER_ERROR`.",
		[]Matcher{
			match(kmsg.Fetch, negativeFetch, `ErrorCode`, unhandled, `0`),
			match(kmsg.Fetch, negativeFetch, fetched+`|^\.Topics\[<id 1>\]`, `-1|absent`, anything),
			match(kmsg.Fetch, negativeFetch, `AbortedTransactions|^\.SessionID`, `\{\}|<SessionID 1>`, `null|0`),
			match(kmsg.ListOffsets, badLevel, `ErrorCode|Offset|Timestamp|LeaderEpoch`, unhandled+`|-1`, `\d+|first\+0`),
		},
	},
	{
		"An unknown codec, records that do not decompress, an unknown operation on a setting, a topic with neither " +
			"name nor id, a static join with a promised member id, an OffsetFetch with an epoch and no member id, and " +
			"a marker with producer epoch -1 each get an error that names the fault.",
		"Kafka fails with `UNKNOWN_SERVER_ERROR`.",
		[]Matcher{
			match(kmsg.Produce, `/(unknown codec|gzip that is not)/`, `ErrorCode|LogStartOffset`, unhandled+`|0`, `UNSUPPORTED_COMPRESSION_TYPE|CORRUPT_MESSAGE|-1`),
			match(kmsg.WriteTxnMarkers, `\.ProducerEpoch=-1/`, `ErrorCode`, unhandled, `INVALID_PRODUCER_EPOCH`),
			match(kmsg.OffsetFetch, `\.MemberID=null$`, `ErrorCode`, unhandled, `UNKNOWN_MEMBER_ID`),
			match(kmsg.IncrementalAlterConfigs, `\.Op=`, `ErrorCode`, unhandled, `INVALID_REQUEST`),
			match(kmsg.Metadata, `\.Topic=null$`, `^\.Topics\[0?\]`, `absent|.*`+unhandled+`.*`, `absent|.*UNKNOWN_TOPIC_ID.*`),
			match(kmsg.Metadata, `\.Topic=null$`, `^\.(Brokers\[0\]|ClusterID|ControllerID)`, `absent|null|-1`, anything),
			match(kmsg.JoinGroup, `^state promised/join as (the instance|an instance that it is not)/`, `ErrorCode|MemberID`, unhandled+`|""`, `UNKNOWN_MEMBER_ID|".+"`),
		},
	},
}
