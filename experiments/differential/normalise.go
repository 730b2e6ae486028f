package differential

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// NameMark starts the name of every topic and group that the suite makes.
const NameMark = "diff."

// Normaliser turns responses into Answers, and hides only what must differ
// between two brokers:
//
//   - Random ids are numbered as they appear, so one that changes still shows.
//   - The broker's own port, cluster id, folder, disk sizes and clock are named.
//   - Leader epochs count from the first, and a transaction coordinator's is named.
//   - Error messages are left out.
//   - Lists of named things are keyed by name, because Kafka's order is often a hash table's.
//   - Topics, groups and transactions of other cases, which run at the same time, are left out.
type Normaliser struct {
	// Prefix starts the names of this case's topics and groups.
	Prefix string
	// Shared is one more topic that the case uses, if it is not empty.
	Shared     string
	Port       int32
	FirstEpoch int32
	// CountPartitions gives the length of a list of partitions in its place.
	CountPartitions bool
	// HideEpochs leaves out the epochs of KIP-848 groups and their members.
	HideEpochs bool
	// Decode gives a batch's records in place of their bytes, which a cleaner may write in its own way.
	Decode bool

	seen []string
}

var (
	memberSuffix = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	// madeMemberID is the form of the ids that ConsumerGroupHeartbeat v0 gives out.
	madeMemberID = regexp.MustCompile(`^[\w-]{22}$`)
	// setFields are the lists of plain values whose order means nothing.
	setFields = []string{"Partitions", "SubscribedTopics", "UnknownStateFilters", "SupportedMechanisms"}
	// keyFields name an item of a list. The first that it has, and that is set, counts.
	keyFields = []string{"Partition", "Topic", "TopicID", "Group", "MemberID", "ResourceName", "Name", "Key", "ApiKey", "TransactionalID", "User"}
)

// Answer normalises a response.
func (n *Normaliser) Answer(response kmsg.Response) Answer {
	return n.field(kmsg.Key(response.Key()), "", reflect.ValueOf(response))
}

// IsLeaderEpoch tells whether a field of a request or response holds one of the
// broker's leader epochs. Those in committed offsets are the client's own.
func IsLeaderEpoch(api kmsg.Key, field string) bool {
	return api != kmsg.OffsetCommit && api != kmsg.TxnOffsetCommit && api != kmsg.OffsetFetch && (strings.HasSuffix(field, "LeaderEpoch") || field == "LastFetchedEpoch")
}

func (n *Normaliser) alias(kind string, id any) string {
	text := fmt.Sprint(kind, id)
	if !slices.Contains(n.seen, text) {
		n.seen = append(n.seen, text)
	}
	earlier := slices.DeleteFunc(slices.Clone(n.seen[:slices.Index(n.seen, text)]), func(other string) bool { return !strings.HasPrefix(other, kind) })
	return fmt.Sprintf("<%s %d>", kind, len(earlier)+1)
}

// gave tells a producer id that the broker chose from one that a case made up.
func (n *Normaliser) gave(producerID int64) bool {
	return slices.Contains(n.seen, fmt.Sprint("ProducerID", producerID))
}

func (n *Normaliser) field(api kmsg.Key, name string, v reflect.Value) Answer {
	switch {
	case (v.Kind() == reflect.Pointer || name == "RecordBatches") && v.IsNil():
		return Answer{Value: Null}
	case v.Kind() == reflect.Pointer:
		return n.field(api, name, v.Elem())
	case name == "RecordBatches":
		return n.batches(api, v.Bytes())
	case v.Kind() == reflect.Struct:
		return n.fields(api, v)
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		return n.list(api, name, v)
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return Answer{Value: strconv.Quote(string(v.Bytes()))}
	case v.Kind() == reflect.Slice && slices.Contains(setFields, name):
		return n.set(api, name, v)
	case v.Kind() == reflect.Array && v.IsZero():
		return Answer{Value: Null}
	case v.Kind() == reflect.Array:
		return Answer{Value: n.alias("id", v.Interface())}
	case v.Kind() == reflect.String:
		return Answer{Value: n.text(name, v.String())}
	case v.CanInt():
		return Answer{Value: n.number(api, name, v.Int())}
	}
	return Answer{Value: fmt.Sprint(v.Interface())}
}

func (n *Normaliser) set(api kmsg.Key, name string, v reflect.Value) Answer {
	if n.CountPartitions && name == "Partitions" {
		return Answer{Value: fmt.Sprint(v.Len(), " of them")}
	}
	var items []string
	for i := range v.Len() {
		items = append(items, n.field(api, name, v.Index(i)).Value)
	}
	slices.Sort(items)
	return Answer{Value: fmt.Sprint(items)}
}

func (n *Normaliser) text(name, text string) string {
	if text != "" && (name == "ClusterID" || name == "Dir") {
		return n.alias(name, text)
	}
	if name == "MemberID" && madeMemberID.MatchString(text) {
		return strconv.Quote(n.alias("member", text))
	}
	if text != "" && text == n.Shared {
		return `"shared"`
	}
	text = memberSuffix.ReplaceAllStringFunc(text, func(id string) string { return n.alias("member", id) })
	return strconv.Quote(strings.ReplaceAll(text, n.Prefix, ""))
}

func (n *Normaliser) number(api kmsg.Key, name string, number int64) string {
	switch {
	case strings.HasSuffix(name, "ErrorCode") && number != 0:
		if known := kerr.TypedErrorForCode(int16(number)); int64(known.Code) == number {
			return known.Message
		}
	case name == "Port" && number == int64(n.Port):
		return "<port>"
	case name == "SessionID" && number != 0, name == "ProducerID" && (n.gave(number) || api == kmsg.InitProducerID && number >= 0):
		return n.alias(name, number)
	case number > 0 && slices.Contains([]string{"LogAppendTime", "TotalBytes", "UsableBytes", "StartTimestamp", "LastTimestamp"}, name):
		return "<positive>"
	case number >= 0 && name == "CoordinatorEpoch":
		return "<epoch>"
	case api == kmsg.ConsumerGroupHeartbeat || api == kmsg.ConsumerGroupDescribe:
		if n.HideEpochs && strings.HasSuffix(name, "Epoch") {
			return "<epoch>"
		}
	case number >= 0 && (IsLeaderEpoch(api, name) || name == "Epoch"):
		return fmt.Sprintf("first%+d", number-int64(n.FirstEpoch))
	}
	return strconv.FormatInt(number, 10)
}

func (n *Normaliser) fields(api kmsg.Key, v reflect.Value) Answer {
	parts := map[string]Answer{}
	for i := range v.NumField() {
		switch name := v.Type().Field(i).Name; name {
		case "ErrorMessage", "Version":
		case "UnknownTags":
			if tags := v.Field(i).Interface().(kmsg.Tags); tags.Len() > 0 {
				parts["."+name] = Answer{Value: strconv.Itoa(tags.Len())}
			}
		default:
			parts["."+name] = n.field(api, name, v.Field(i))
		}
	}
	return Answer{Parts: parts}
}

func (n *Normaliser) list(api kmsg.Key, name string, v reflect.Value) Answer {
	parts := map[string]Answer{}
	for i := range v.Len() {
		if n.foreign(v.Index(i)) {
			continue
		}
		item, key := n.fields(api, v.Index(i)), strconv.Itoa(i)
		for _, field := range keyFields {
			// The order of synonyms is their precedence.
			if value := item.Parts["."+field].Value; value != "" && value != Null && name != "ConfigSynonyms" && (value != `""` || api != kmsg.Fetch) {
				key = strings.Trim(value, `"`)
				break
			}
		}
		if name == "ActiveProducers" {
			key = item.Parts[".ProducerID"].Value
		}
		for parts["["+key+"]"].Parts != nil {
			key += " again"
		}
		parts["["+key+"]"] = item
	}
	// Of the lists in responses, only this one's null means something.
	if name == "AbortedTransactions" && v.IsNil() {
		return Answer{Value: Null}
	}
	return Answer{Parts: parts}
}

func (n *Normaliser) foreign(item reflect.Value) bool {
	return slices.ContainsFunc([]string{"Topic", "Group", "TransactionalID", "User"}, func(field string) bool {
		name := reflect.Indirect(item.FieldByName(field))
		return name.IsValid() && strings.HasPrefix(name.String(), NameMark) && !strings.HasPrefix(name.String(), n.Prefix) && name.String() != n.Shared
	})
}
