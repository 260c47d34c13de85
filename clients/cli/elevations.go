package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"parley/spec"
)

var elevationCommands = command{
	use: "elevation", short: "Borrow a right for a while, with others' approval",
	long: "Once it is approved, run the command that you were refused. Each time that it succeeds is one use.",
	subcommands: []command{
		{use: "actions", short: "List what can be borrowed", run: func(s *session) error {
			known, err := call(s, spec.ListElevations, spec.ElevationQuery{Open: true})
			return list(s, each(known.Actions, err), "ACTION,ON,RISK,LETS YOU", func(a *spec.Elevatable) row { return row{a.Action, a.On, a.Risk, a.Summary + " the " + string(a.On)} })
		}},
		{
			use: "request RIGHT...", short: "Ask for exact actions on exact rooms or people", run: requestElevation,
			long: "RIGHT is ACTION=ROOM or ACTION=PERSON, or only ACTION if that is on the whole domain.",
			example: `  parley elevation request audit.read --uses 20 --reason "Incident 42"
  parley elevation request member.ban=general message.delete=general --uses 5 --reason "Spam"
  parley elevation request person.offboard=mallory --break-glass --reason "Account taken over"`,
			flags: []flag{
				{"reason", "the `TEXT` that approvers and auditors see"},
				{"uses", "allow `N` uses in all (default 1)"},
				{"expires", "end it at a `DATE`, or after a time such as 2h (default 8h; 4h if of high impact; 30m to break the glass)"},
				{"approvals", "need `N` approvers, if that is more than its risk does"},
				{"break-glass", "have two administrators or auditors approve, whether or not they hold the right; it is reviewed afterwards"},
				{"for", "ask on behalf of this `PERSON`, with --device"},
				{"device", "the `ID` of the one device that may use it (default: this one)"},
			},
		},
		{use: "list", short: "List the elevations that concern you", run: listElevations, flags: []flag{endedFlag}},
		{use: "show ELEVATION", short: "Show an elevation, and each use of it", run: onElevation(func(_ *session, seen spec.Elevation) (spec.Elevation, error) { return seen, nil })},
		{use: "approve ELEVATION", short: "Approve someone's request; needs approval", run: onElevation(func(s *session, seen spec.Elevation) (spec.Elevation, error) {
			return s.client.ApproveElevation(s.ctx, seen)
		})},
		{use: "revoke ELEVATION", short: "Decline, withdraw or end an elevation", run: onElevation(func(s *session, seen spec.Elevation) (spec.Elevation, error) {
			return call(s, spec.RevokeElevation, spec.ByID{ID: string(seen.ElevationID)})
		})},
		{
			use: "review ELEVATION justified|unjustified NOTE", short: "Review a break-glass elevation that has ended; needs approval",
			run: onElevation(func(s *session, seen spec.Elevation) (spec.Elevation, error) {
				verdict := spec.ElevationVerdict{Justified: s.value("justified|unjustified") == "justified", Note: strings.TrimSpace(s.value("NOTE"))}
				return call(s, spec.ReviewElevation, spec.ToElevation[spec.ElevationVerdict]{ID: seen.ElevationID, Body: verdict})
			}),
		},
	},
}

// onElevation reads the elevation that is named, and shows what a step makes of it.
func onElevation(step func(*session, spec.Elevation) (spec.Elevation, error)) func(*session) error {
	return func(s *session) error {
		e, err := call(s, spec.GetElevation, spec.ByID{ID: strings.TrimSpace(s.value("ELEVATION"))})
		if err == nil {
			e, err = step(s, e)
		}
		return s.showElevation(e, err)
	}
}

func requestElevation(s *session) error {
	expires, expiresErr := s.until("expires")
	uses, usesErr := s.number("uses")
	approvals, err := s.number("approvals")
	if err := cmp.Or(s.require("reason"), usesErr, err, expiresErr); err != nil {
		return err
	}
	request := spec.NewElevation{
		Beneficiary: handle(s.value("for")), Harness: spec.HarnessID(strings.TrimSpace(s.value("device"))), Reason: strings.TrimSpace(s.value("reason")),
		Risk: spec.Risk(when(s.has("break-glass"), string(spec.BreakGlass))), MaxUses: int64(uses), Approvals: approvals, ExpiresAt: expires,
	}
	for _, text := range s.arguments["RIGHT"] {
		action, resource, _ := strings.Cut(text, "=")
		right := spec.Right{Action: handle(action), Resource: handle(resource)}
		if resource != "" && slices.ContainsFunc(spec.Elevatables, func(a spec.Elevatable) bool { return a.Action == right.Action && a.On == spec.OnRoom }) {
			room, err := s.findRoom(resource)
			if err != nil {
				return err
			}
			right.Resource = string(room)
		}
		request.Rights = append(request.Rights, right)
	}
	return s.showElevation(s.client.RequestElevation(s.ctx, request))
}

func listElevations(s *session) error {
	known, err := call(s, spec.ListElevations, spec.ElevationQuery{Open: !s.has("ended")})
	return list(s, each(known.Elevations, err), "ID,STATE,RISK,FOR,TO,USES,EXPIRES,YOU CAN", func(e *spec.Elevation) row {
		return row{e.ElevationID, elevationState(e), e.Risk, "@" + e.Beneficiary.Handle, join(e.Summaries), fmt.Sprintf("%d/%d", e.Uses, e.MaxUses), e.ExpiresAt, join(e.May)}
	})
}

func elevationState(e *spec.Elevation) string {
	return string(e.State) + when(e.NeedsReview, ", to be reviewed")
}

func (s *session) showElevation(e spec.Elevation, err error) error {
	if err != nil {
		return err
	}
	rows := []row{
		{"Elevation", e.ElevationID}, {"State", elevationState(&e)}, {"Risk", e.Risk},
		{"Lets", fmt.Sprintf("@%s %s", e.Beneficiary.Handle, strings.Join(e.Summaries, ", and "))},
		{"From the device", e.HarnessName}, {"Asked by", e.Requester}, {"Reason", e.Reason}, {"Expires", e.ExpiresAt},
		{"Approvals", fmt.Sprintf("%d of %d", len(e.Approvals), e.Required)},
	}
	for _, approval := range e.Approvals {
		rows = append(rows, row{"  " + cellText(approval.ApprovedAt), approval.Approver})
	}
	rows = append(rows, row{"Uses", fmt.Sprintf("%d of %d", e.Uses, e.MaxUses)})
	for _, use := range e.Used {
		rows = append(rows, row{"  " + cellText(use.UsedAt), use.Action + " on " + use.Resource})
	}
	if review := e.Review; review != nil {
		rows = append(rows, row{"Review", fmt.Sprintf("%sjustified, says @%s: %s", when(!review.Justified, "not "), review.Reviewer.Handle, review.Note)})
	}
	if e.State == spec.ElevationPending {
		who := cmp.Or(when(e.Risk == spec.BreakGlass, "an administrator or auditor"), "someone else who has these rights")
		rows = append(rows, row{"Next", fmt.Sprintf("%s runs 'parley elevation approve %s'", who, e.ElevationID)})
	}
	return s.describe(e, rows...)
}
