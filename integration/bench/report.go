package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// columns is the head of a table. A name that ends in a colon is aligned to
// the right.
type columns []string

// report gathers rows into tables, in the order in which each first appears.
type report struct {
	tables []table
	notes  []string
}

type table struct {
	head columns
	rows [][]string
}

func (r *report) add(head columns, cells ...string) {
	i := slices.IndexFunc(r.tables, func(t table) bool { return slices.Equal(t.head, head) })
	if i < 0 {
		i, r.tables = len(r.tables), append(r.tables, table{head: head})
	}
	r.tables[i].rows = append(r.tables[i].rows, cells)
}

// note adds a line under the tables, unless it is there already.
func (r *report) note(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(r.notes, line) {
		r.notes = append(r.notes, line)
	}
}

func (r *report) merge(other report) {
	for _, t := range other.tables {
		for _, row := range t.rows {
			r.add(t.head, row...)
		}
	}
	for _, line := range other.notes {
		r.note("%s", line)
	}
}

// String writes Markdown that also lines up in a terminal.
func (r *report) String() string {
	var text strings.Builder
	for _, t := range r.tables {
		text.WriteString("\n" + t.String())
	}
	for _, line := range r.notes {
		text.WriteString("\n" + line + "\n")
	}
	return text.String()
}

func (t table) String() string {
	lines := make([]string, 2+len(t.rows))
	for i, name := range t.head {
		name, right := strings.CutSuffix(name, ":")
		cells, width := []string{name, ""}, len([]rune(name))
		for _, row := range t.rows {
			cells, width = append(cells, row[i]), max(width, len([]rune(row[i])))
		}
		format := "| %-*s "
		cells[1] = strings.Repeat("-", width)
		if right {
			format, cells[1] = "| %*s ", cells[1][1:]+":"
		}
		for line, cell := range cells {
			lines[line] += fmt.Sprintf(format, width, cell)
		}
	}
	return strings.Join(lines, "|\n") + "|\n"
}

// figure writes a number with three significant digits, or whole if it is larger.
func figure(n float64) string {
	switch size := math.Abs(n); {
	case size >= 100 || size == 0:
		return humanize.Comma(int64(math.Round(n)))
	case size >= 10:
		return fmt.Sprintf("%.1f", n)
	default:
		return fmt.Sprintf("%.2f", n)
	}
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}

// median returns the middle value, or the mean of the middle two.
func median[T any](items []T, value func(T) float64) float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
