package harness

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

// maxShownBytes bounds a text file that goes into a model's prompt.
const maxShownBytes = 64 << 10

// Message is one message of a thread.
type Message struct {
	EventID spec.EventID `json:"event_id,omitzero"`
	Sender  string       `json:"sender"` // a handle
	Time    time.Time    `json:"time,omitzero"`
	Body    string       `json:"body"`

	// An outsider's message, or a task's text, can have these too.
	Type      spec.EventType   `json:"type,omitzero"`
	MessageID string           `json:"message_id,omitzero"`
	Data      []jsontext.Value `json:"data,omitempty"`
	Files     []File           `json:"files,omitempty"`
}

// File comes with an outsider's request, or with a task or its outcome.
type File struct {
	Name      string `json:"name"`
	MediaType string `json:"media_type,omitzero"`
	Size      int64  `json:"size"`
	Raw       []byte `json:"raw,omitzero"`
	Text      string `json:"text,omitzero"`     // what a model gets in place of Raw
	Withheld  string `json:"withheld,omitzero"` // why there is neither
}

// forModel leaves out what the body says already, and what a model cannot read.
func (m Message) forModel() Message {
	m.MessageID, m.Data, m.Files = "", nil, slices.Clone(m.Files)
	for i := range m.Files {
		file := &m.Files[i]
		if len(file.Raw) <= maxShownBytes && utf8.Valid(file.Raw) {
			file.Text = string(file.Raw)
		} else {
			file.Withheld = "it is not a short text"
		}
		file.Raw = nil
	}
	return m
}
