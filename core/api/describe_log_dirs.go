package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/replicas"
)

func (c call) describeLogDirs(request *kmsg.DescribeLogDirsRequest, response *kmsg.DescribeLogDirsResponse) {
	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir = c.Replicas.DataDir
	if system, known := c.Replicas.Shared.Files.(disk.Measurable); known {
		if free, total, err := system.Space(dir.Dir); err == nil {
			dir.UsableBytes, dir.TotalBytes = free, total
		}
	}
	asked := map[topicPartition]bool{}
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			asked[topicPartition{topic.Topic, p}] = true
		}
	}
	local := c.Replicas.All()
	slices.SortFunc(local, func(a, b *replicas.Replica) int {
		return cmp.Or(cmp.Compare(a.Topic.Name, b.Topic.Name), cmp.Compare(a.Index, b.Index))
	})
	for _, r := range local {
		if request.Topics != nil && !asked[topicPartition{r.Topic.Name, r.Index}] {
			continue
		}
		if len(dir.Topics) == 0 || dir.Topics[len(dir.Topics)-1].Topic != r.Topic.Name {
			dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: r.Topic.Name})
		}
		described, topic := kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: r.Index}, &dir.Topics[len(dir.Topics)-1]
		if r.Partition != nil {
			described.Size = r.Partition.Log().Size()
		}
		topic.Partitions = append(topic.Partitions, described)
	}
	response.Dirs = append(response.Dirs, dir)
}
