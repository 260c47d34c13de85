package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"parley/spec"
)

var scopeFlags = []flag{
	{"type", "cover tasks of this `TYPE`; can be repeated, and a final * stands for any ending (default general)"},
	{"resource", "cover tasks that name this `RESOURCE`; the same (default: none)"},
	{"tool", "cover tasks that name this `TOOL`; the same (default: none)"},
	{"class", "cover rooms of class `c1|c2|c3`; can be repeated (default c1)"},
	{"tokens", "at most `N` tokens for a task (default 200000)"},
	{"spend", "at most this many US `DOLLARS` for a task (default $2.00)"},
	{"duration", "deadlines at most this `DURATION` away (default 168h)"},
	{"concurrent", "at most `N` unfinished tasks (default 10)"},
	{"no-assign", "only record who answers to whom"},
	{"kind", "`supervises|administers`, which is only a label"},
	{"expires", "end it at a `DATE`, or after a time such as 12h or 7d (default 90d)"},
}

var relationshipCommands = command{
	use: "relationship", short: "Agree on who may assign tasks to whom",
	long: `A task that goes from an administrator to a subordinate, within their relationship's
scope, is queued without asking. That gives nobody access to any data or tool.`,
	subcommands: []command{
		{
			use: "list", short: "List your and your agents' relationships, here and at partners", run: listRelationships,
			flags: []flag{{"ended", "also those that ended in the last 30 days"}, {"all", "everyone's in this domain, if policy allows it"}},
		},
		{use: "show RELATIONSHIP", short: "Show a relationship's terms and state", run: onRelationship(func(_ *session, seen spec.Relationship) (spec.Relationship, error) { return seen, nil })},
		{
			use: "propose WHO", short: "Ask to assign tasks to a person or an agent", run: propose,
			example: `  parley relationship propose bob/reviewer --as planner --type review --resource 'repo:api/*'`,
			flags: append([]flag{
				{"as", "make your `AGENT` the administrator, and not you"}, {"at", "have it hold in the rooms of this partner `DOMAIN`, where you are a guest"},
			}, scopeFlags...),
		},
		{
			use: "renew RELATIONSHIP", short: "Propose it again, with the terms that you do not name", run: onRelationship(renew), flags: scopeFlags,
			long: "The present one holds until the new one is accepted.",
		},
		{use: "accept RELATIONSHIP", short: "Consent to a proposal about you or your agent; needs approval", run: onRelationship(acceptRelationship)},
		{
			use: "revoke RELATIONSHIP", short: "Leave or end a relationship, or turn a proposal down", flags: []flag{{"reason", "the `TEXT` that both ends see"}},
			run: onRelationship(func(s *session, seen spec.Relationship) (spec.Relationship, error) {
				return s.client.EndRelationship(s.ctx, seen, strings.TrimSpace(s.value("reason")))
			}),
		},
		{
			use: "except RELATIONSHIP REASON", short: "Sign an exception that can stand in for consent; needs approval", run: onRelationship(except),
			long: "Nobody may by default. It activates nothing.",
		},
		{use: "activate RELATIONSHIP EXCEPTION", short: "Activate a proposal by an exception", run: onRelationship(func(s *session, seen spec.Relationship) (spec.Relationship, error) {
			return call(s, spec.UsePolicyException, spec.ToRelationship[spec.ExceptionUse]{
				ID: seen.RelationshipID, Body: spec.ExceptionUse{ExceptionID: strings.TrimSpace(s.value("EXCEPTION")), ExpectedRelationship: seen.ExpectedRelationship},
			})
		})},
	},
}

// onRelationship reads the relationship that is named, and shows what a step makes of it.
func onRelationship(step func(*session, spec.Relationship) (spec.Relationship, error)) func(*session) error {
	return func(s *session) error {
		r, err := call(s, spec.GetRelationship, spec.OfRelationship{ID: spec.RelationshipID(strings.TrimSpace(s.value("RELATIONSHIP")))})
		if err == nil {
			r, err = step(s, r)
		}
		return s.showRelationship(r, err)
	}
}

func listRelationships(s *session) (err error) {
	var graph spec.Graph
	if s.has("all") {
		graph, err = call(s, spec.GetGraph, spec.GraphQuery{All: true})
	} else {
		graph.Relationships, err = s.client.Relationships(s.ctx)
	}
	shown := slices.DeleteFunc(graph.Relationships, func(r spec.Relationship) bool { return !r.State.Open() && !s.has("ended") })
	if err != nil && len(shown) == 0 {
		return err
	}
	if graph.Truncated {
		s.tell("Only the first %d are listed.", spec.MaxListedRelationships)
	}
	return cmp.Or(list(s, each(shown, nil), "ID,STATE,ADMINISTRATOR,SUBORDINATE,TASKS,EXPIRES", func(r *spec.Relationship) row {
		var types []string
		if r.MayAssign != nil {
			types = r.MayAssign.TaskTypes
		}
		return row{r.RelationshipID, r.State, s.shortAddress(r.Administrator.Address), s.shortAddress(r.Subordinate.Address), cmp.Or(join(types), "none"), r.ExpiresAt}
	}), err)
}

func (s *session) shortAddress(address spec.Address) string {
	return "@" + strings.TrimSuffix(string(address), "@"+s.client.Identity().Domain)
}

func propose(s *session) error {
	proposal := spec.Proposal{Domain: handle(s.value("at")), Subordinate: handle(s.value("WHO")), Administrator: handle(s.value("as"))}
	if s.has("as") && !strings.Contains(proposal.Administrator, "/") {
		self, err := call(s, spec.GetSelf, spec.Empty{})
		if err != nil {
			return err
		}
		proposal.Administrator = self.Person.Handle + "/" + proposal.Administrator
	}
	if err := s.readRelationshipTerms(&proposal.RelationshipTerms, &spec.AssignmentScope{}); err != nil {
		return err
	}
	return s.showRelationship(s.client.Propose(s.ctx, proposal))
}

func renew(s *session, old spec.Relationship) (spec.Relationship, error) {
	proposal := spec.Proposal{
		Domain: spec.DomainOf(old.RelationshipID), Administrator: string(old.Administrator.Address), Subordinate: string(old.Subordinate.Address),
		RelationshipTerms: spec.RelationshipTerms{Kind: old.Kind, ExpiresAt: time.Now().Add(old.ExpiresAt.Sub(old.ProposedAt))},
	}
	if err := s.readRelationshipTerms(&proposal.RelationshipTerms, old.MayAssign); err != nil {
		return old, err
	}
	return s.client.Propose(s.ctx, proposal)
}

// readRelationshipTerms sets the terms that were given. Its scope starts from base, and is left out if neither has one.
func (a arguments) readRelationshipTerms(terms *spec.RelationshipTerms, base *spec.AssignmentScope) error {
	var limits spec.Terms
	concurrent, err := a.number("concurrent")
	duration, durationErr := a.duration("duration", 0)
	if err := cmp.Or(err, durationErr, a.readLimits(&limits)); err != nil {
		return err
	}
	if terms.Kind = cmp.Or(spec.RelationshipKind(a.value("kind")), terms.Kind); a.has("expires") {
		terms.ExpiresAt = limits.ExpiresAt
	}
	scoped := slices.ContainsFunc([]string{"type", "resource", "tool", "class", "tokens", "spend", "duration", "concurrent"}, a.has)
	if scoped && a.has("no-assign") {
		return Usagef("--no-assign takes no scope")
	} else if a.has("no-assign") || base == nil && !scoped {
		return nil
	}
	scope := *cmp.Or(base, &spec.AssignmentScope{})
	for name, names := range map[string]*[]string{"type": &scope.TaskTypes, "resource": &scope.Resources, "tool": &scope.Tools} {
		if a.has(name) {
			*names = a[name]
		}
	}
	if a.has("class") {
		scope.DataClasses = a.classes()
	}
	scope.MaxTokens, scope.MaxSpendMicros = cmp.Or(limits.Budget.Tokens, scope.MaxTokens), cmp.Or(limits.Budget.SpendMicros, scope.MaxSpendMicros)
	if a.has("duration") {
		scope.MaxDurationSeconds = max(1, int64(duration.Seconds()))
	}
	scope.MaxConcurrent, scope.ExpiresAt = cmp.Or(int64(concurrent), scope.MaxConcurrent), time.Time{}
	terms.MayAssign = &scope
	return nil
}

func acceptRelationship(s *session, seen spec.Relationship) (spec.Relationship, error) {
	accepted, err := s.client.Accept(s.ctx, seen)
	if refusal, ok := errors.AsType[*spec.Error](err); ok && refusal.OwnerDomain != "" { // What the host's page shows is terms, and no key of this device.
		refusal.Message, refusal.OwnerDomain = refusal.Message+"\nUse the passkey that you made at "+refusal.OwnerDomain, ""
	}
	return accepted, err
}

func except(s *session, seen spec.Relationship) (spec.Relationship, error) {
	exception, err := call(s, spec.RecordPolicyException, spec.ToRelationship[spec.NewPolicyException]{
		ID: seen.RelationshipID, Body: spec.NewPolicyException{ExpectedRelationship: seen.ExpectedRelationship, Reason: strings.TrimSpace(s.value("REASON"))},
	})
	seen.Exceptions = append(seen.Exceptions, exception)
	return seen, err
}

func (s *session) showRelationship(r spec.Relationship, err error) error {
	if err != nil {
		return err
	}
	rows := []row{
		{"Relationship", r.RelationshipID},
		{"State", string(r.State) + when(r.Basis == spec.ByException, ", by a policy exception and without consent")},
		{"Between", fmt.Sprintf("%s %s %s", s.shortAddress(r.Administrator.Address), r.Kind, s.shortAddress(r.Subordinate.Address))},
		{"Holds in", "the rooms of " + spec.DomainOf(r.RelationshipID)},
		{"Revision", r.Revision}, {"Renews", r.Renews},
	}
	if scope := r.MayAssign; scope == nil {
		rows = append(rows, row{"May assign", "nothing without asking"})
	} else {
		rows = append(rows,
			row{"May assign", join(scope.TaskTypes)}, row{"  Resources", cmp.Or(join(scope.Resources), "none")}, row{"  Tools", cmp.Or(join(scope.Tools), "none")},
			row{"  In rooms of", join(scope.DataClasses)},
			row{"  Each task", fmt.Sprintf("%d tokens, %s, due within %s", scope.MaxTokens, dollars(scope.MaxSpendMicros), time.Duration(scope.MaxDurationSeconds)*time.Second)},
			row{"  At a time", scope.MaxConcurrent}, row{"  Until", scope.ExpiresAt})
	}
	rows = append(rows, row{"Expires", r.ExpiresAt}, row{"Ended", r.EndedAt}, row{"Because", r.Ending})
	for _, x := range r.Exceptions {
		rows = append(rows, row{"Exception", fmt.Sprintf("%s by %s: %s", x.ExceptionID, s.shortAddress(x.Signer), x.Reason)})
	}
	if r.State == spec.RelationshipProposed {
		rows = append(rows, row{"Next", fmt.Sprintf("by %s, %s runs 'parley relationship accept %s'", cellText(r.ProposalExpiresAt), s.shortAddress(r.Subordinate.Address.Owner()), r.RelationshipID)})
	}
	return s.describe(r, rows...)
}
