package cli

import (
	"iter"

	"parley/clients/sdk"
	"parley/spec"
)

var outboxCommand = command{
	use: "outbox", short: "List your and your agents' sends that wait for a partner, or that one rejected", run: listOutbox,
	long: "Your server keeps a queued send, and delivers it once when the room's owner is back.",
	subcommands: []command{{
		use: "dismiss [SEND...]", short: "Forget rejected sends", run: dismiss,
		flags: []flag{{"all", "forget every rejected send"}},
	}},
}

func (s *session) outbox() iter.Seq2[*spec.OutboxEntry, error] {
	return sdk.Items(sdk.Pages(s.ctx, s.client, spec.ListOutbox, spec.OutboxQuery{}, func(query *spec.OutboxQuery, page *spec.Outbox) bool {
		query.After = page.Next
		return page.Next != ""
	}), func(page *spec.Outbox) []spec.OutboxEntry { return page.Entries })
}

func listOutbox(s *session) error {
	const previewColumns = 40
	return list(s, s.outbox(), "SEND,SINCE,ROOM,WHAT,STATE", func(entry *spec.OutboxEntry) row {
		what, state := string(entry.Type), "queued for "+entry.Host
		if text := spec.BodyOf(entry.Content); text != "" {
			head, rest := cut(inert(text), previewColumns)
			what = when(entry.Type != spec.Message, what+": ") + head + when(rest != "", "…")
		}
		if entry.Sender.IsAgent() {
			what = "[agent] " + what
		}
		if entry.Error != nil {
			state = "rejected: " + entry.Error.Message + when(entry.Error.ApprovalURL != "", " "+entry.Error.ApprovalURL)
		}
		return row{entry.ID, entry.QueuedAt, s.titleOf(entry.Room), what, state}
	})
}

func dismiss(s *session) error {
	ids := s.arguments["SEND"]
	if s.has("SEND") == s.has("all") {
		return Usagef("give either the SEND that 'parley outbox' lists, or --all")
	}
	if s.has("all") {
		for entry, err := range s.outbox() {
			if err != nil {
				return err
			}
			if entry.Error != nil {
				ids = append(ids, entry.ID)
			}
		}
	}
	for _, id := range ids {
		if _, err := call(s, spec.DismissSend, spec.ByID{ID: id}); err != nil {
			return err
		}
	}
	return s.report(change{len(ids) > 0}, "Dismissed %s", count(len(ids), "send"))
}
