package api

import "github.com/twmb/franz-go/pkg/kmsg"

// transactionRoutes is the rows of the table for transactions and producers.
func transactionRoutes() []route {
	return []route{
		{kmsg.InitProducerID, 0, 5, smallRequest, answer(call.initProducerID)},
		// Later versions are for Kafka's brokers to send to one another.
		{kmsg.AddPartitionsToTxn, 0, 3, listRequest, answer(call.addPartitionsToTxn)},
		{kmsg.AddOffsetsToTxn, 0, 4, listRequest, answer(call.addOffsetsToTxn)},
		{kmsg.EndTxn, 0, 5, smallRequest, answer(call.endTxn)},
		{kmsg.WriteTxnMarkers, 1, 1, smallRequest, answer(call.writeTxnMarkers)},
		{kmsg.DescribeProducers, 0, 0, listRequest, answer(call.describeProducers)},
		{kmsg.DescribeTransactions, 0, 0, listRequest, answer(call.describeTransactions)},
		{kmsg.ListTransactions, 0, 2, smallRequest, answer(call.listTransactions)},
		txnOffsetCommitRoute(call.enlistGroup),
	}
}
