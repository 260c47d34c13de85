package cli

import (
	"cmp"
	"fmt"

	"parley/clients/sdk"
	"parley/spec"
)

var judgmentFlags = []flag{{"reason", "say why in `TEXT`, for the record"}}

var compromiseCommands = command{use: "compromise", short: "Quarantine what was sent with a stolen credential, and judge it", subcommands: []command{
	{
		use: "declare [DEVICE_ID]", short: "Revoke a device or an account's passkeys, and quarantine what it sent in a window; needs approval", run: declareCompromise,
		long:    "If you are unsure when it began, choose the earlier time.",
		example: `  parley admin compromise declare DEVICE_ID --from "2027-03-01 18:00" --source "Laptop reported stolen"`,
		flags: []flag{
			{"account", "a passkey was stolen: take every device and agent of `PERSON`"}, {"partner", "take all the people of the suspended partner `DOMAIN`"},
			{"from", "the last `DATE` and time at which it is known to have been safe"}, {"until", "end the window at this `DATE` and time, and not with the revocation"},
			{"source", "say in `TEXT` how it became known"}, {"confirmed", "it is certain, and not only suspected"},
		},
	},
	{use: "list", short: "List the windows: all, or without the administrator's role your own", run: func(s *session) error {
		all, err := call(s, spec.ListCompromises, spec.Empty{})
		return list(s, each(all.Compromises, err), "WINDOW,OF,FROM,UNTIL,PENDING,RELEASED,REJECTED,SOURCE", func(c *spec.Compromise) row {
			return row{c.ID, c.Credential(), c.From, cmp.Or(c.Until, c.DeclaredAt), c.Pending, c.Released, c.Rejected, c.Source}
		})
	}},
	{use: "events WINDOW", short: "List a window's events, with the text of those in your rooms", run: listSuspects},
	{use: "release WINDOW EVENT_ID...", short: "Let events out of quarantine; needs approval", flags: judgmentFlags, run: adjudicate(spec.JudgmentReleased)},
	{use: "reject WINDOW EVENT_ID...", short: "Keep events in quarantine; needs approval", flags: judgmentFlags, run: adjudicate(spec.JudgmentRejected)},
}}

func declareCompromise(s *session) error {
	asked := spec.NewCompromise{
		Harness: spec.HarnessID(s.value("DEVICE_ID")), Account: s.value("account"), Partner: s.value("partner"),
		Source: s.value("source"), Confidence: cmp.Or(when(s.has("confirmed"), "confirmed"), "suspected"),
	}
	var fromErr, untilErr error
	asked.From, fromErr = s.moment("from")
	asked.Until, untilErr = s.moment("until")
	if err := cmp.Or(s.require("from", "source"), fromErr, untilErr); err != nil {
		return err
	}
	return s.describeCompromise(call(s, spec.DeclareCompromise, body(asked)))
}

func (s *session) describeCompromise(c spec.Compromise, err error) error {
	if err != nil {
		return err
	}
	return s.describe(c, row{"Window", c.ID}, row{"Of", c.Credential()},
		row{"Events", fmt.Sprintf("%d pending, %d released, %d rejected", c.Pending, c.Released, c.Rejected)})
}

func listSuspects(s *session) error {
	pages := sdk.Pages(s.ctx, s.client, spec.ListSuspects, spec.SuspectQuery{ID: s.value("WINDOW")}, func(query *spec.SuspectQuery, page *spec.SuspectPage) bool {
		query.After = page.Next
		return page.Next != 0
	})
	events := sdk.Items(pages, func(page *spec.SuspectPage) []spec.Suspect { return page.Events })
	return list(s, events, "EVENT,TIME,ROOM,TYPE,JUDGMENT,TEXT", func(e *spec.Suspect) row {
		return row{e.EventID, e.Time, e.RoomID, e.Type, e.Judgment, e.Body()}
	})
}

func adjudicate(judgment spec.Judgment) func(*session) error {
	return func(s *session) error {
		if err := s.require("reason"); err != nil {
			return err
		}
		decision := spec.Adjudication{Judgment: judgment, Reason: s.value("reason")}
		for _, id := range s.arguments["EVENT_ID"] {
			decision.Events = append(decision.Events, spec.EventID(id))
		}
		return s.describeCompromise(call(s, spec.Adjudicate, spec.ToCompromise{ID: s.value("WINDOW"), Body: decision}))
	}
}
