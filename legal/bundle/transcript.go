package bundle

import (
	"bufio"
	"fmt"
	"strings"

	"parley/spec"
)

// Every line of a user's text starts with a tab, so none can pass for an event's heading.
var indent = strings.NewReplacer("\r\n", "\r\n\t", "\n", "\n\t", "\r", "\r\t", "\v", "\v\t", "\f", "\f\t",
	"\x1c", "\x1c\t", "\x1d", "\x1d\t", "\x1e", "\x1e\t", "\u0085", "\u0085\t", "\u2028", "\u2028\t", "\u2029", "\u2029\t")

// oneLine is for names, which only another domain's server could have let hold a control.
// It keeps the marks of direction that a file's name may have.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if spec.IsControl(r) && spec.CheckFileName(string(r)) != nil {
			return '\ufffd'
		}
		return r
	}, text)
}

func (p *page) writeTranscript(w *bufio.Writer) error {
	fmt.Fprintf(w, "Document: %s\nRoom: %s\nRoom ID: %s\nTime zone: %s\n", p.ID, oneLine(p.room.Name), p.room.RoomID, p.scope.Zone.Name)
	for i := range p.events {
		e := &p.events[i]
		fmt.Fprintf(w, "\n%s %s %s (%s) %s\n", e.Time, e.EventID, oneLine(e.Sender.Address), oneLine(e.Sender.Name), oneLine(e.action()))
		if note := e.note(); note != "" {
			fmt.Fprintf(w, "[%s]\n", note)
		}
		if text := e.text(); text != "" {
			_ = w.WriteByte('\t') // The writer keeps its first error for Flush.
			_, _ = indent.WriteString(w, text)
			_ = w.WriteByte('\n')
		}
		for _, file := range e.Files {
			fmt.Fprintf(w, "[File, %s] %s\n", file.describe(), oneLine(file.Name))
		}
	}
	return nil
}
