package ceilings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/millrace/millrace/bench/units"
)

// Row is one figure, written for people.
type Row struct{ Name, Median, Lowest, Highest string }

func newRow(name string, figure *Figure, write func(float64) string) Row {
	if figure == nil {
		return Row{Name: name, Median: "not measured"}
	}
	if len(figure.Samples) < 2 {
		return Row{Name: name, Median: write(figure.Median)}
	}
	return Row{name, write(figure.Median), write(figure.Min), write(figure.Max)}
}

func in(unit string) func(float64) string {
	return func(value float64) string { return amount(value, unit) }
}

func (p Path) rows(name string) []Row {
	return []Row{
		newRow(name+", bandwidth", p.Bandwidth, in(bytesUnit)),
		newRow(name+", round trip", p.RoundTripMicros, units.Microseconds),
	}
}

// Rows returns every figure, those of each host and then those of the links.
func (c *Ceilings) Rows() (rows []Row) {
	for i := range c.Hosts {
		host := &c.Hosts[i]
		disk, flush, combined := on("disk", host), on("flush", host), on("socket to file", host)
		rows = append(rows,
			newRow(disk+", buffered then flushed", host.Disk.Buffered, in(bytesUnit)),
			newRow(disk+", direct", host.Disk.Direct, in(bytesUnit)),
			newRow(flush+", time for 4 KiB", host.Disk.FlushMicros, units.Microseconds),
			newRow(flush+", one file", host.Disk.Flushes, in(flushesUnit)),
			newRow(flush+", several files", host.Disk.ParallelFlushes, in(flushesUnit)))
		rows = append(rows, host.Loopback.rows(on("loopback", host))...)
		rows = append(rows,
			newRow(combined+", not flushed", host.Disk.SocketToCache, in(bytesUnit)),
			newRow(combined+", flushed", host.Disk.SocketToDisk, in(bytesUnit)))
		for _, generator := range host.Generators {
			name := fmt.Sprintf("%s, %s driver, %d B", on("generator", host), generator.Driver, generator.RecordSize)
			rows = append(rows, newRow(name, generator.Records, in(recordsUnit)))
		}
	}
	for _, link := range c.Links {
		rows = append(rows, link.rows(link.name())...)
	}
	return rows
}

func (l Link) name() string { return fmt.Sprintf("link from %s to %s", l.From, l.To) }

// Text returns the machines, the table of Rows and the notes.
func (c *Ceilings) Text() string {
	var text, notes strings.Builder
	for _, host := range c.Hosts {
		label := ""
		if host.Name != "" {
			label = host.Name + ": "
		}
		facts := []string{host.Machine.CPU, units.Plural(host.Machine.Cores, "core"), host.Machine.OS, host.Disk.FileSystem}
		text.WriteString(label + strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), ", ") + "\n")
		for _, note := range host.Notes {
			notes.WriteString(label + note + "\n")
		}
	}
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nCEILING\tMEDIAN\tLOWEST\tHIGHEST") // A strings.Builder cannot fail.
	for _, row := range c.Rows() {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", row.Name, row.Median, cmp.Or(row.Lowest, "-"), cmp.Or(row.Highest, "-"))
	}
	_ = table.Flush()
	text.WriteString("\nMB is 1,000,000 bytes.\n")
	if c.Quick {
		text.WriteString("These are quick figures, from few and short samples.\n")
	}
	return text.String() + notes.String()
}
