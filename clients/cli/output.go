package cli

import (
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

// gutter starts every line of a paragraph but its first, so that no text can pass
// for the start of another.
const (
	gutter        = "    │ "
	gutterColumns = 6
)

// printf prints one line.
func (s *session) printf(format string, args ...any) {
	s.printLine(inert(fmt.Sprintf(format, args...)))
}

func (s *session) printLine(safe string) {
	_, _ = s.out.WriteString(safe)
	_ = s.out.WriteByte('\n')
}

// printParagraph prints text of any length after a heading. On a terminal it
// wraps the lines itself, since padding could otherwise reach the left edge.
func (s *session) printParagraph(heading, text string) {
	lines := inertLines(text)
	lines[0] = inert(heading) + lines[0]
	prefix, columns := "", s.width
	for _, rest := range lines {
		for more := true; more; more = rest != "" {
			line := rest
			if rest = ""; s.width > gutterColumns {
				line, rest = cut(line, columns)
			}
			s.printLine(prefix + line)
			prefix, columns = gutter, s.width-gutterColumns
		}
	}
}

// reportDocument prints a result: as JSON, or else as text whose lines are its own.
func (s *session) reportDocument(result any, text, lineEnd string) error {
	if s.json {
		s.printJSON(result)
		return nil
	}
	for _, line := range inertLines(strings.TrimRight(text, "\r\n")) {
		_, _ = s.out.WriteString(line + lineEnd)
	}
	return nil
}

func (s *session) printJSON(value any, options ...json.Options) {
	// Local text, such as a path in an error, need not be UTF-8; all else has been parsed as JSON.
	data, err := json.Marshal(value, append(options, jsontext.AllowInvalidUTF8(true))...)
	if err != nil {
		panic(err)
	}
	_, _ = s.out.Write(inertJSON(data))
	_ = s.out.WriteByte('\n')
}

// tell addresses the person, beside the command's output.
func (s *session) tell(format string, args ...any) {
	printIndented(s.cmd.ErrOrStderr(), fmt.Sprintf(format, args...))
}

// report prints a result: as JSON, or else as a line.
func (s *session) report(result any, format string, args ...any) error {
	if s.json {
		s.printJSON(result)
	} else {
		s.printf(format, args...)
	}
	return nil
}

// row is the cells of a line of a table.
type row []any

func (r row) writeTo(table *tabwriter.Writer) {
	cells := make([]string, len(r))
	for i, cell := range r {
		cells[i] = inert(cellText(cell))
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}

func cellText(cell any) string {
	switch cell := cell.(type) {
	case time.Time:
		if cell.IsZero() {
			return ""
		}
		return cell.Local().Format(minuteLayout)
	case spec.Profile:
		return label(cell.Handle, cell.Name)
	case []any:
		return "(" + join(cell) + ")"
	default:
		return fmt.Sprint(cell)
	}
}

// label puts the handle first, since anyone can choose any name.
func label(handle, name string) string { return "@" + handle + " (" + name + ")" }

func (s *session) newTable() *tabwriter.Writer { return tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0) }

// describe prints a result: as JSON, or else as those of its fields that are not empty.
func (s *session) describe(result any, fields ...row) error {
	if s.json {
		s.printJSON(result)
		return nil
	}
	table := s.newTable()
	for _, field := range fields {
		if cellText(field[1]) != "" {
			field.writeTo(table)
		}
	}
	return table.Flush()
}

// list prints items: as JSON Lines, or else as a table under headings that are
// separated by commas.
func list[T any](s *session, items iter.Seq2[*T, error], headings string, cells func(*T) row) error {
	const rowsPerBlock = 1000 // Aligning holds rows in memory.
	table, count := s.newTable(), 0
	defer func() { _ = table.Flush() }()
	for item, err := range items {
		if err != nil {
			return err
		}
		if s.json {
			s.printJSON(item)
			continue
		}
		if count++; count == 1 {
			fmt.Fprintln(table, strings.ReplaceAll(headings, ",", "\t"))
		}
		if cells(item).writeTo(table); count%rowsPerBlock == 0 {
			_ = table.Flush()
		}
	}
	if count == 0 && !s.json {
		s.tell("There are none.")
	}
	return nil
}

// each yields the items of a list that was fetched at once, or its error.
func each[T any](items []T, err error) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		if err != nil {
			yield(nil, err)
			return
		}
		for i := range items {
			if !yield(&items[i], nil) {
				return
			}
		}
	}
}

// join lists values with commas.
func join[T any](values []T) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = cellText(value)
	}
	return strings.Join(texts, ", ")
}

func joinPairs[T any](values map[string]T) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, name+" "+cellText(values[name]))
	}
	return join(pairs)
}

// when returns text if a condition holds.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func count[N int | int64](n N, noun string) string {
	return fmt.Sprintf("%d %s%s", n, noun, when(n != 1, "s"))
}

// listIf is [when] for a list.
func listIf(condition bool, text string) []string {
	if condition {
		return []string{text}
	}
	return nil
}

func printIndented(w io.Writer, text string) {
	fmt.Fprintln(w, strings.Join(inertLines(strings.TrimSpace(text)), "\n  "))
}
