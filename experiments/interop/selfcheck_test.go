package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// faithful returns a shipment, a log of one partition that holds it, and a consumer's output for that log.
func faithful() (shipment, topicLog, []string) {
	s, log := newShipment("writer", 1, "lz4", true), topicLog{nil}
	var lines []string
	for offset, r := range s.records {
		log[0] = append(log[0], storedRecord{r, s.codec})
		lines = append(lines, fmt.Sprintf("Partition:0\tOffset:%d\t%s\t%s\t%s\n", offset, r.headers, r.key, r.value))
	}
	return s, log, lines
}

// wantComplaint demands an error that holds the text, or none if the text is empty.
func wantComplaint(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("the checker said %v, want %q", err, text)
	}
}

func TestCheckerFindsFaultsInTheLog(t *testing.T) {
	for name, test := range map[string]struct {
		damage    func(*shipment, topicLog)
		complaint string
	}{
		"none":          {func(*shipment, topicLog) {}, ""},
		"lost record":   {func(_ *shipment, l topicLog) { l[0] = l[0][1:] }, "not in the log"},
		"lost headers":  {func(_ *shipment, l topicLog) { l[0][0].headers = "" }, "not in the log"},
		"emptied null":  {func(_ *shipment, l topicLog) { l[0][1].key = "" }, "never written"},
		"uncompressed":  {func(_ *shipment, l topicLog) { l[0][0].codec = "none" }, "codec none, not lz4"},
		"reordered":     {func(_ *shipment, l topicLog) { slices.Reverse(l[0]) }, "out of order"},
		"repeated":      {func(_ *shipment, l topicLog) { l[0] = append(l[0], l[0][0]) }, "repeats"},
		"allowed retry": {func(s *shipment, l topicLog) { s.idempotent, l[0] = false, append(l[0], l[0][0]) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s, log, _ := faithful()
			test.damage(&s, log)
			wantComplaint(t, checkShipment(log, s), test.complaint)
		})
	}
}

func TestCheckerFindsFaultsInDeliveries(t *testing.T) {
	_, log, lines := faithful()
	all := strings.Join(lines, "")
	for name, test := range map[string]struct {
		output    string
		committed int64
		complaint string
	}{
		"none":           {all, 0, ""},
		"resumed":        {strings.Join(lines[5:], ""), 5, ""},
		"allowed repeat": {all + lines[0], 0, ""},
		"lost commit":    {all, 5, "again, after committing 5"},
		"skipped":        {strings.Replace(all, lines[7], "", 1), 0, "never read offset 7"},
		"unfinished":     {strings.TrimSuffix(all, "\n"), 0, "never read"},
		"wrong header":   {strings.Replace(all, "wave:1", "wave:2", 1), 0, "at offset 0"},
		"wrong value":    {strings.Replace(all, "ü", "u", 1), 0, "at offset 0"},
		"invented":       {all + "Partition:0\tOffset:99\ta:b\tk\tv\n", 0, "does not exist"},
		"noise":          {all + "Exception\n", 0, "not a record"},
	} {
		t.Run(name, func(t *testing.T) {
			deliveries, err := parseDeliveries(test.output)
			if err == nil {
				err = checkDeliveries(log, offsets{test.committed}, deliveries)
			}
			wantComplaint(t, err, test.complaint)
		})
	}
}

func TestCheckerFindsFaultsInACopy(t *testing.T) {
	_, log, _ := faithful()
	all := log[0]
	for name, test := range map[string]struct {
		copied    []storedRecord
		complaint string
	}{
		"none":      {all, ""},
		"lost":      {all[1:], "in place of offset 0"},
		"cut short": {all[:5], "has 5 records"},
		"repeated":  {slices.Concat(all, all), "has 48 records"},
	} {
		t.Run(name, func(t *testing.T) { wantComplaint(t, checkCopy(log, topicLog{test.copied}), test.complaint) })
	}
}
