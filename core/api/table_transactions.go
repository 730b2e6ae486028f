package api

import "github.com/twmb/franz-go/pkg/kmsg"

// transactionRoutes is the rows of the table for transactions and producers.
func transactionRoutes() []route {
	return []route{
		{kmsg.InitProducerID, 0, 5, smallRequest, answer(call.initProducerID), screened(call.screenInitProducerID)},
		// Later versions are for Kafka's brokers to send to one another.
		{kmsg.AddPartitionsToTxn, 0, 3, listRequest, answer(call.addPartitionsToTxn), screened(call.screenAddPartitionsToTxn)},
		{kmsg.AddOffsetsToTxn, 0, 4, listRequest, answer(call.addOffsetsToTxn), screened(call.screenAddOffsetsToTxn)},
		{kmsg.EndTxn, 0, 5, smallRequest, answer(call.endTxn), screened(call.screenEndTxn)},
		{kmsg.WriteTxnMarkers, 1, 1, smallRequest, answer(call.writeTxnMarkers), whole(call.checkWriteTxnMarkers, refuseWriteTxnMarkers)},
		{kmsg.DescribeProducers, 0, 0, listRequest, answer(call.describeProducers), screened(call.screenDescribeProducers)},
		{kmsg.DescribeTransactions, 0, 0, listRequest, answer(call.describeTransactions), screened(call.screenDescribeTransactions)},
		{kmsg.ListTransactions, 0, 2, smallRequest, answer(call.listTransactions), screened(call.screenListTransactions)},
		txnOffsetCommitRoute(call.enlistGroup),
	}
}
