package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/queue"
)

const previewRunes = 50

var draftRoomFlags = []flag{{"room", "to this `ROOM`, in place of the one that the draft names"}}

var draftCommands = command{
	use: "draft", short: "Review what your harnesses have drafted, and send it as yourself",
	subcommands: []command{
		{use: "list", short: "List the drafts", run: withDrafts(listDrafts)},
		{use: "show DRAFT", short: "Print a draft's exact text, and where it would go", run: withDrafts(showDraft), flags: draftRoomFlags},
		{use: "send DRAFT", short: "Send a draft as your own message", run: withDrafts(sendDraft), flags: draftRoomFlags},
		{use: "discard DRAFT...", short: "Erase drafts", run: withDrafts(discardDrafts)},
	},
}

// withDrafts gives a command the drafts that DRAFT names, or else all.
func withDrafts(run func(*session, *queue.Queue, []queue.Draft) error) func(*session) error {
	return func(s *session) error {
		return s.withQueue(func(q *queue.Queue) error {
			drafts, err := q.Drafts(s.ctx)
			if err == nil && s.has("DRAFT") {
				drafts, err = findDrafts(drafts, s.arguments["DRAFT"])
			}
			if err != nil {
				return err
			}
			return run(s, q, drafts)
		})
	}
}

func findDrafts(all []queue.Draft, ids []string) (found []queue.Draft, _ error) {
	for _, id := range ids {
		at := slices.IndexFunc(all, func(draft queue.Draft) bool { return strings.EqualFold(draft.ID, strings.TrimSpace(id)) })
		if at < 0 {
			return nil, spec.Errorf(spec.NotFound, "there is no draft %q; 'parley draft list' shows them", id)
		}
		found = append(found, all[at])
	}
	return found, nil
}

func authorOf(draft *queue.Draft) string {
	return cmp.Or(draft.Agent, "an unidentified program") + when(draft.Subagent != "", " (subagent "+draft.Subagent+")")
}

func listDrafts(s *session, _ *queue.Queue, drafts []queue.Draft) error {
	return list(s, each(drafts, nil), "DRAFT,WRITTEN,BY,ROOM,BEGINS", func(draft *queue.Draft) row {
		return row{draft.ID, draft.CreatedAt, authorOf(draft), draft.Room, fmt.Sprintf("%.*s", previewRunes, strings.Join(strings.Fields(draft.Body), " "))}
	})
}

func (s *session) roomOf(draft *queue.Draft) (spec.RoomID, error) {
	return s.findRoom(cmp.Or(s.value("room"), draft.Room))
}

func showDraft(s *session, _ *queue.Queue, drafts []queue.Draft) error {
	draft := &drafts[0]
	if s.json {
		s.printJSON(draft)
		return nil
	}
	var to string
	if room, err := s.roomOf(draft); err != nil {
		to = fmt.Sprintf("%s (%v)", cmp.Or(s.value("room"), draft.Room), err)
	} else {
		to = fmt.Sprintf("%s (%s)", s.titleOf(room), room)
	}
	read := make([]string, len(draft.Sources))
	for i, source := range draft.Sources {
		read[i] = s.titleOf(source)
	}
	if err := s.describe(draft, row{"By", authorOf(draft)}, row{"Had read", join(read)}, row{"To", to}, row{"In thread", draft.Thread}); err != nil {
		return err
	}
	s.printParagraph("", "\n"+spellOutInvisible(draft.Body))
	return nil
}

// spellOutInvisible shows the characters in which a model could hide a second text.
func spellOutInvisible(text string) string {
	var shown []byte
	for _, r := range text {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			shown = appendEscape(shown, r)
		} else {
			shown = append(shown, string(r)...)
		}
	}
	return string(shown)
}

func sendDraft(s *session, q *queue.Queue, drafts []queue.Draft) error {
	draft := &drafts[0]
	room, err := s.roomOf(draft)
	if err != nil {
		return err
	}
	// With this key, repeating the command after a failure cannot double the message.
	submission := sdk.Message(draft.Body)
	submission.Key, submission.Thread = fmt.Sprintf("draft:%d:%s", draft.CreatedAt.UnixMilli(), draft.ID), draft.Thread
	if err := s.submit(room, submission, "Sent"); err != nil {
		return err
	}
	return q.RemoveDraft(s.ctx, draft.ID)
}

func discardDrafts(s *session, q *queue.Queue, drafts []queue.Draft) error {
	for _, draft := range drafts {
		if err := q.RemoveDraft(s.ctx, draft.ID); err != nil {
			return err
		}
	}
	return s.confirm(nil, "Discarded "+count(len(drafts), "draft"))
}
