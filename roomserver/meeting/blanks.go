package meeting

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"parley/roomserver"
	"parley/spec"
)

// In an encrypted meeting the server runs the floor and counts the votes, and has none of
// the words. Where one would go it leaves a blank, which the reader's device fills in.

func blank(event spec.EventID) string { return fmt.Sprintf("<%d>", event.Seq()) }

func blankList(event spec.EventID, items int) []string {
	list := make([]string, items)
	for i := range list {
		list[i] = fmt.Sprintf("<%d.%d>", event.Seq(), i+1)
	}
	return list
}

// blankOut gives an event of an encrypted meeting the content that it would have in a managed one.
func blankOut(event *spec.Event) error {
	if !event.Type.Spoken() || event.Content == nil {
		return nil
	}
	var sealed spec.Ciphertext
	if err := json.Unmarshal(event.Content, &sealed); err != nil {
		return err
	}
	switch event.Type {
	case spec.MeetingAgenda:
		event.Content = spec.MustEncode(spec.AgendaContent{Agenda: blankList(event.EventID, sealed.Items)})
	case spec.VoteOpen:
		event.Content = spec.MustEncode(spec.VoteContent{Question: blank(event.EventID), Options: blankList(event.EventID, sealed.Items)})
	default:
		event.Content = spec.MustEncode(spec.TextContent{Body: blank(event.EventID)})
		if event.Quarantined && event.Type != spec.RoundOpen { // Its ciphertext is shown only for the sake of the keys.
			event.Content = nil
		}
	}
	return nil
}

// itemsOf counts an agenda's items or a vote's options, which a ciphertext declares.
func itemsOf(e *roomserver.Event) int {
	switch content := e.Parsed.(type) {
	case *spec.AgendaContent:
		return len(content.Agenda)
	case *spec.VoteContent:
		return len(content.Options)
	}
	return e.Parsed.(*spec.Ciphertext).Items
}
