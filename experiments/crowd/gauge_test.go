package main

import "testing"

func TestOnlyTheBrokersEndsOfSocketsCount(t *testing.T) {
	const table = `  sl  local_address rem_address   st tx_queue rx_queue
   0: 0100007F:2384 00000000:0000 0A 00000000:00000000
   1: 0100007F:2384 0100007F:C000 01 00000100:00000010
   2: 0100007F:C000 0100007F:2384 01 00010000:00010000
   3: 0100007F:2384 0100007F:C001 04 00001000:00000000
`
	if got := readSockets(table, 9092); got != (sample{connections: 1, queued: 0x1110}) {
		t.Errorf("got %+v", got)
	}
}
