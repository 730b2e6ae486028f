package api

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/producer"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/transactions"
)

// abortableProduce is the first version that knows TRANSACTION_ABORTABLE.
const abortableProduce = 11

var (
	errNoTransactionalID = refusal.New(kerr.TransactionalIDAuthorizationFailed, "a transactional batch needs a transactional id in its request")
	errManyProducers     = refusal.New(kerr.InvalidProducerIDMapping, "the request's transactional batches have more than one producer id or epoch")
)

// transactional is an accepted batch of a transaction, on its way to a partition.
type transactional struct {
	*partition.Append
	target *partition.Partition
	place  transactions.Partition
}

func isTransactional(records []byte) bool {
	return len(records) >= batch.HeaderSize && batch.Batch(records).Transactional()
}

// needsCoordinator tells, before anything is checked, whether the request begins
// a transaction in some partition, and so cannot be served without waiting.
func (p *production) needsCoordinator() bool {
	if p.transactionalID == nil {
		return false
	}
	image, batches := p.call.Cluster.Image(), p.batches
	for _, topic := range p.topics {
		for _, produced := range batches[:topic.batches] {
			if !isTransactional(produced.records) {
				continue
			}
			if target, err := p.call.partition(image.Topics[topic.name], produced.partition); err == nil && target.NeedsPermit(produced.records) {
				return true
			}
		}
		batches = batches[topic.batches:]
	}
	return false
}

// appendTransactional gets the permits that batches need, if it may wait, and then
// appends them. The connection starts no other request meanwhile, so a batch that
// was sent behind one of these cannot overtake it.
func (p *production) appendTransactional(all []transactional, mayWait bool) {
	var err error
	var beginning []transactional
	first := all[0].Batch
	for _, t := range all {
		switch {
		case p.transactionalID == nil:
			err = errNoTransactionalID
		case t.Batch.ProducerID() != first.ProducerID() || t.Batch.ProducerEpoch() != first.ProducerEpoch():
			err = errManyProducers
		case mayWait && t.target.NeedsPermit(t.Batch):
			beginning = append(beginning, t)
		}
	}
	if err == nil && len(beginning) > 0 {
		p.permit(beginning)
	}
	for _, t := range all {
		if err != nil {
			t.Err = err
		} else if t.Err == nil {
			p.append(t.target, t.Append)
		}
	}
}

// permit gives each batch a permit or an error.
func (p *production) permit(beginning []transactional) {
	partitions := make([]transactions.Partition, len(beginning))
	for i, t := range beginning {
		partitions[i] = t.place
	}
	g, first := generationOf(p.head.version, abortableProduce), beginning[0].Batch
	turn, missing, err := p.call.enlist(string(p.transactionalID), transactions.Producer{ID: first.ProducerID(), Epoch: first.ProducerEpoch()}, partitions, g)
	outside := make(map[ident.Group]bool, len(missing))
	for _, place := range missing {
		outside[place.Group] = true
	}
	for _, t := range beginning {
		switch {
		case passing(err):
			// Every client retries this one, and asks for no metadata first.
			t.Err = refusal.New(kerr.NotEnoughReplicas, "the transaction's coordinator cannot confirm the partition yet: %v", err)
			t.target.TurnAway(t.Batch)
		case err != nil:
			p.refuseEarly(t.Append, err)
		case outside[t.place.Group]:
			p.refuseEarly(t.Append, g.notAdded())
		default:
			t.Permit = producer.Permit{Turn: turn, FromZero: g == implicit}
		}
	}
}
