package relations

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"parley/spec"
)

// The terms of an edge, as pure functions.

const (
	defaultDuration   = 7 * 24 * time.Hour
	defaultConcurrent = 10
	defaultTokens     = 200_000
	defaultSpend      = 2_000_000
)

// complete checks a proposal's terms, and fills in the defaults, so that what is consented to leaves nothing unsaid.
func complete(in spec.Proposal, now time.Time) (terms spec.RelationshipTerms, proposalExpiry time.Time, err error) {
	terms = in.RelationshipTerms
	terms.Kind = cmp.Or(terms.Kind, spec.Supervises)
	terms.ExpiresAt = wholeOr(terms.ExpiresAt, now.Add(spec.DefaultRelationshipLifetime))
	proposalExpiry = earlier(wholeOr(in.ProposalExpiresAt, now.Add(spec.DefaultProposalLifetime)), terms.ExpiresAt)
	switch {
	case terms.Kind != spec.Supervises && terms.Kind != spec.Administers:
		err = spec.Errorf(spec.InvalidRequest, "kind must be supervises or administers")
	case !terms.ExpiresAt.After(now) || terms.ExpiresAt.After(now.Add(spec.MaxGrantLifetime)):
		err = spec.Errorf(spec.InvalidRequest, "a relationship must expire in the future, and within a year")
	case !proposalExpiry.After(now) || proposalExpiry.After(now.Add(spec.MaxProposalLifetime)):
		err = spec.Errorf(spec.InvalidRequest, "a proposal must expire in the future, and within 30 days")
	case terms.MayAssign != nil:
		terms.MayAssign, err = completeScope(*terms.MayAssign, terms.ExpiresAt, now)
	}
	return terms, proposalExpiry, err
}

func completeScope(scope spec.AssignmentScope, expiry, now time.Time) (*spec.AssignmentScope, error) {
	if len(scope.TaskTypes) == 0 {
		scope.TaskTypes = []string{spec.GeneralTask}
	}
	if len(scope.DataClasses) == 0 {
		scope.DataClasses = []spec.Class{spec.Managed}
	}
	scope.MaxTokens, scope.MaxSpendMicros = cmp.Or(scope.MaxTokens, defaultTokens), cmp.Or(scope.MaxSpendMicros, defaultSpend)
	scope.MaxDurationSeconds, scope.MaxConcurrent = cmp.Or(scope.MaxDurationSeconds, int64(defaultDuration.Seconds())), cmp.Or(scope.MaxConcurrent, defaultConcurrent)
	scope.ExpiresAt = wholeOr(scope.ExpiresAt, expiry)
	unknown := func(c spec.Class) bool { return c != spec.Managed && c != spec.Restricted && c != spec.Sealed }
	switch {
	case !scope.ExpiresAt.After(now) || scope.ExpiresAt.After(expiry):
		return nil, spec.Errorf(spec.InvalidRequest, "the scope must expire in the future, and no later than the relationship")
	case min(scope.MaxTokens, scope.MaxSpendMicros, scope.MaxDurationSeconds, scope.MaxConcurrent) < 0 || scope.MaxDurationSeconds > int64(spec.MaxGrantLifetime.Seconds()):
		return nil, spec.Errorf(spec.InvalidRequest, "a scope's limits must be positive, and its duration at most a year")
	case len(scope.DataClasses) > 3 || slices.ContainsFunc(scope.DataClasses, unknown):
		return nil, spec.Errorf(spec.InvalidRequest, "data_classes can hold c1, c2 and c3")
	}
	return &scope, cmp.Or(checkPatterns("task_types", scope.TaskTypes), checkPatterns("resources", scope.Resources), checkPatterns("tools", scope.Tools))
}

func checkPatterns(field string, patterns []string) error {
	if len(patterns) > spec.MaxListItems {
		return spec.Errorf(spec.TooLarge, "%s can hold %d names", field, spec.MaxListItems)
	}
	for _, pattern := range patterns {
		if err := spec.CheckLine("a name in "+field, pattern, spec.MaxScopeNameRunes); err != nil {
			return err
		}
		if pattern == "" || pattern != strings.TrimSpace(pattern) || strings.Contains(strings.TrimSuffix(pattern, "*"), "*") {
			return spec.Errorf(spec.InvalidRequest, "%q in %s must be a name with no spaces around it, and a * only at its end", pattern, field)
		}
	}
	return nil
}

func wholeOr(given, usual time.Time) time.Time {
	if given.IsZero() {
		given = usual
	}
	return given.UTC().Truncate(time.Second)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// outside returns the names that no pattern covers. What a * stands for cannot climb out of a path.
func outside(patterns []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, wild := strings.CutSuffix(pattern, "*")
			return name == pattern || wild && strings.HasPrefix(name, prefix) && (prefix == "" || !slices.Contains(strings.Split(name, "/"), ".."))
		})
	})
}

// fit returns the deadline and budget of a task within a scope, or what about it lies outside.
func fit(scope *spec.AssignmentScope, a Assignment, now time.Time) (deadline time.Time, budget spec.Usage, misfit string) {
	if scope == nil {
		return deadline, budget, "it does not allow assigning tasks"
	}
	demand, duration := a.Demand, time.Duration(scope.MaxDurationSeconds)*time.Second
	if deadline = demand.Deadline; deadline.IsZero() {
		deadline = earlier(now.Add(duration).Truncate(time.Second), scope.ExpiresAt.Add(-time.Second)).UTC()
	}
	budget = demand.Budget.Or(spec.Usage{Tokens: scope.MaxTokens, SpendMicros: scope.MaxSpendMicros})
	switch {
	case len(outside(scope.TaskTypes, cmp.Or(demand.TaskType, spec.GeneralTask))) > 0:
		misfit = "it does not cover this type of task"
	case len(outside(scope.Resources, demand.Resources...)) > 0:
		misfit = "it does not cover every resource that the task names"
	case !slices.Contains(scope.DataClasses, demand.Class):
		misfit = fmt.Sprintf("it does not cover rooms of class %s", demand.Class)
	case len(outside(scope.Tools, demand.Tools...)) > 0:
		misfit = "it does not cover every tool that the task names"
	case budget.Tokens < 0 || budget.Tokens > scope.MaxTokens || budget.SpendMicros < 0 || budget.SpendMicros > scope.MaxSpendMicros:
		misfit = "the task's budget is larger than it allows"
	case !deadline.After(now) || !deadline.Before(scope.ExpiresAt):
		misfit = "the task's deadline is not before it expires"
	case deadline.After(now.Add(duration)):
		misfit = "the task's deadline is further off than it allows"
	case a.Open >= scope.MaxConcurrent:
		misfit = "as many tasks as it allows are unfinished"
	default:
		return deadline, budget, ""
	}
	return time.Time{}, spec.Usage{}, misfit
}

// summarise says in words what consent to an edge gives.
func summarise(t spec.RelationshipTransaction) string {
	text := fmt.Sprintf("%s %s %s until %s", t.Administrator.Address, t.Kind, t.Subordinate.Address, t.ExpiresAt.Format("2 Jan 2006 15:04 MST"))
	if t.MayAssign == nil {
		return text + ", and cannot assign tasks without asking."
	}
	return fmt.Sprintf("%s, and can assign up to %d tasks at a time without asking (%s). That gives no access to any data or tool.",
		text, t.MayAssign.MaxConcurrent, strings.Join(t.MayAssign.TaskTypes, ", "))
}
