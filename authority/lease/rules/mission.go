// Package rules is the meaning of a mission, as pure functions: what a lease objects
// to in a call, which facts a result gives, and what an approval adds.
//
// Nothing here says yes. A call without an objection still needs policy's leave.
package rules

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

// These bound the work of one decision, which the whole domain waits for.
const (
	maxFields = 200  // that a mission names
	maxValues = 2000 // that a mission names, or that one field or selector has
	maxAmount = 1e6
)

var (
	actionShape = spec.Pattern(`^[\w.-]{1,64}:[\w./-]{1,128}$`)
	filterShape = spec.Pattern(`^(\*|[\w.-]{1,64}:([\w./-]{1,128}\*?|\*))$`)
	lengthShape = spec.Pattern(`^(\d{1,4})d$`)
)

// Mission is a mission that is known to be well formed.
type Mission struct {
	spec.Mission
	Digest spec.Hash
	// These are zero where the mission is silent.
	Lifetime           time.Duration
	Calls, SpendMicros int64

	allow     []rule
	deny, ask []rule
	bind      []binding
}

type rule struct {
	action      string
	constraints []constraint
	costField   *field
}

// constraint holds a field to some values, or to the paths under one.
type constraint struct {
	field
	values []string // as JSON text
	under  *string
	// needles are what a filter looks for.
	needles []string
}

type binding struct {
	action, source string
	field          field
	pointer        field
	maxAge         time.Duration
}

// compiler keeps the first fault that it meets.
type compiler struct {
	fault          error
	fields, values int
}

func (c *compiler) require(holds bool, where, format string, args ...any) {
	if !holds && c.fault == nil {
		c.fault = spec.Errorf(spec.InvalidRequest, "%.300s: %.600s", where, fmt.Sprintf(format, args...))
	}
}

// Compile checks a mission. An error names the field, and says how to mend it.
func Compile(text spec.Mission) (*Mission, error) {
	if size := len(spec.MustEncode(text)); size > spec.MaxMissionBytes || max(len(text.Allow), len(text.Deny), len(text.RequireApproval), len(text.Bind)) > spec.MaxMissionRules {
		return nil, spec.Errorf(spec.TooLarge, "a mission is at most %d KiB, with %d entries in each list; split the task", spec.MaxMissionBytes>>10, spec.MaxMissionRules)
	}
	c, m := &compiler{}, &Mission{Mission: text, Digest: text.Hash()}
	c.require(strings.TrimSpace(text.Objective) != "", "objective", "say in a sentence what the task is; whoever approves it reads that")
	c.require(utf8.RuneCountInString(text.Objective) <= spec.MaxTopicRunes, "objective", "shorten it to %d characters", spec.MaxTopicRunes)
	c.require(spec.CheckLine("", text.Task, 400) == nil, "task", "give a task's ID")
	m.Lifetime = c.length("expires_in", text.ExpiresIn)
	c.require(len(text.Allow) > 0, "allow", `list at least one action, such as {"action": "mail:read"}`)
	for i, allowed := range text.Allow {
		m.allow = append(m.allow, c.allowed(fmt.Sprintf("allow[%d]", i), allowed, text.Budget))
	}
	for i, filter := range text.Deny {
		m.deny = append(m.deny, c.filter(fmt.Sprintf("deny[%d]", i), filter))
	}
	for i, filter := range text.RequireApproval {
		where := fmt.Sprintf("require_approval[%d]", i)
		ask := c.filter(where, filter)
		c.require(slices.ContainsFunc(m.allow, func(r rule) bool { return ask.picks(r.action) }), where+".action", "%q is not in allow, so it is denied; add it there too", filter.Action)
		m.ask = append(m.ask, ask)
	}
	for i, bound := range text.Bind {
		m.bind = append(m.bind, c.binding(fmt.Sprintf("bind[%d]", i), bound, m))
	}
	m.Calls = c.count("budget.calls", text.Budget.Calls)
	if spend := text.Budget.Spend; spend != nil {
		m.SpendMicros = micros(*spend)
		c.require(m.SpendMicros > 0 && *spend <= maxAmount, "budget.spend", "give an amount above 0, and up to %.0f", maxAmount)
		c.require(slices.ContainsFunc(text.Allow, costs), "budget.spend", "nothing would count against it; give a rule in allow a cost or a cost_field")
	}
	c.require(c.fields <= maxFields && c.values <= maxValues, "the mission", "name at most %d fields and %d values; split the task", maxFields, maxValues)
	return m, c.fault
}

func costs(r spec.MissionRule) bool { return r.Cost != 0 || r.CostField != "" }

func micros(amount float64) int64 { return int64(math.Round(min(amount, 2*maxAmount) * 1e6)) }

func (c *compiler) count(where string, count *int64) int64 {
	if count == nil {
		return 0
	}
	c.require(*count > 0, where, "give 1 or more, or leave it out")
	return *count
}

func (c *compiler) length(where, text string) time.Duration {
	if text == "" {
		return 0
	}
	length, _ := time.ParseDuration(text)
	if days := lengthShape().FindStringSubmatch(text); days != nil {
		count, _ := strconv.Atoi(days[1])
		length = time.Duration(count) * 24 * time.Hour
	}
	c.require(length > 0 && length <= spec.MaxLeaseLifetime, where, `%q is not a length of time of up to 30 days; write it as "90s", "30m", "8h" or "7d"`, text)
	return length
}

func (c *compiler) allowed(where string, text spec.MissionRule, budget spec.MissionBudget) rule {
	c.require(!strings.Contains(text.Action, "*"), where+".action", "allow takes no *; list each action")
	c.require(actionShape().MatchString(text.Action), where+".action", `%q is not an action; write SERVICE:VERB, such as "mail:read"`, text.Action)
	c.require(text.Cost >= 0 && text.Cost <= maxAmount, where+".cost", "give an amount from 0 to %.0f", maxAmount)
	c.require(!costs(text) || budget.Spend != nil, where, `it has a cost that nothing bounds; add "budget": {"spend": AMOUNT}`)
	c.count(where+".max_calls", text.MaxCalls)
	r := rule{action: text.Action, constraints: c.constraints(where+".resource", text.Resource)}
	if text.CostField != "" {
		r.costField = new(c.field(where+".cost_field", text.CostField))
	}
	return r
}

func (c *compiler) filter(where string, text spec.MissionFilter) rule {
	c.require(filterShape().MatchString(text.Action), where+".action", `%q is not an action; write SERVICE:VERB, such as "mail:delete" or "mail:*"`, text.Action)
	r := rule{action: strings.ToLower(text.Action), constraints: c.constraints(where+".resource", text.Resource)}
	for i, k := range r.constraints {
		if k.under != nil {
			k.values = []string{string(spec.MustEncode(*k.under))}
		}
		for _, value := range k.values {
			r.constraints[i].needles = append(r.constraints[i].needles, needlesOf(textOf(value))...)
		}
	}
	return r
}

func (c *compiler) binding(where string, text spec.MissionBinding, m *Mission) binding {
	c.require(m.lists(text.Action), where+".action", "%q is not in allow; add it there, or mend the spelling", text.Action)
	c.require(m.lists(text.From.Action), where+".from.action", "%q is not in allow, so it has no results; add it there, or mend the spelling", text.From.Action)
	c.require(strings.HasPrefix(text.From.Pointer, "/"), where+".from.pointer", `write a JSON Pointer into the result, such as "/from" or "/items/*/id"`)
	return binding{
		action: text.Action, field: c.field(where+".field", text.Field), source: text.From.Action,
		pointer: c.pointer(where+".from.pointer", text.From.Pointer), maxAge: c.length(where+".from.max_age", text.From.MaxAge),
	}
}

func (m *Mission) lists(action string) bool {
	return slices.ContainsFunc(m.allow, func(r rule) bool { return r.action == action })
}

func (c *compiler) pointer(where, name string) field {
	c.fields++
	c.require(name != "" && spec.CheckLine("", name, 200) == nil, where, `name a field, such as "attendee" or "/attendees/*/email"`)
	c.require(name == strings.TrimSpace(name), where, "take the spaces from around %q", name)
	if !strings.HasPrefix(name, "/") {
		return field{name: name, path: []string{name}}
	}
	c.require(jsontext.Pointer(name).IsValid(), where, "%q is not a JSON Pointer; write ~0 for ~, and ~1 for /", name)
	return field{name: name, path: slices.Collect(jsontext.Pointer(name).Tokens())}
}

// field is a pointer into a resource, where one item of a list must not stand for them all.
func (c *compiler) field(where, name string) field {
	f := c.pointer(where, name)
	f.addresses = slices.ContainsFunc(f.path, namesRecipients)
	c.require(!slices.ContainsFunc(f.path[1:], func(token string) bool { _, err := strconv.Atoi(token); return err == nil }),
		where, "%q would leave the list's other items free; write * for the index", name)
	return f
}

func (c *compiler) constraints(where string, text jsontext.Value) (list []constraint) {
	if text == nil {
		return nil
	}
	tree, _ := parse(text, exactName)
	fields, ok := tree.(object)
	c.require(ok, where, `write an object, such as {"thread": "t1"}`)
	for _, name := range slices.Sorted(maps.Keys(fields.members)) {
		at, wanted := where+"."+name, fields.members[name]
		k := constraint{field: c.field(at, name)}
		if form, ok := wanted.(object); ok {
			under, _ := form.members["under"].(string)
			c.require(under != "" && len(form.members) == 1, at, `write a value, a list of values or {"under": "PATH"}; name a nested field as "/%s/FIELD"`, name)
			k.under = new(strings.TrimRight(under, "/"))
		} else {
			k.values, ok = scalars(itemsOf(wanted))
			c.require(ok && len(k.values) > 0, at, "give text, a number, true or false, or a list of those; to allow any value, leave the field out")
			c.require(!slices.Contains(k.values, `"*"`), at, "* is not a wildcard here; for any value, leave the field out")
		}
		c.values += cmp.Or(len(k.values), 1)
		list = append(list, k)
	}
	return list
}
