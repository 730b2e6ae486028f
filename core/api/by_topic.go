package api

type topicPartition struct {
	topic     string
	partition int32
}

// byTopic gathers partitions as Kafka answers them: each once, under one entry
// for its topic, in the order in which they were first named.
type byTopic[P any] struct {
	topics []topicEntry[P]

	topicPlaces     map[string]int
	partitionPlaces map[topicPartition]int
}

type topicEntry[P any] struct {
	name       string
	partitions []P
}

// put adds a partition, or replaces what was put for it before.
func (b *byTopic[P]) put(topic string, partition int32, value P) {
	if b.topics == nil {
		b.topicPlaces, b.partitionPlaces = map[string]int{}, map[topicPartition]int{}
	}
	if _, known := b.topicPlaces[topic]; !known {
		b.topicPlaces[topic] = len(b.topics)
		b.topics = append(b.topics, topicEntry[P]{name: topic})
	}
	entry, key := &b.topics[b.topicPlaces[topic]], topicPartition{topic, partition}
	if place, known := b.partitionPlaces[key]; known {
		entry.partitions[place] = value
	} else {
		b.partitionPlaces[key] = len(entry.partitions)
		entry.partitions = append(entry.partitions, value)
	}
}
