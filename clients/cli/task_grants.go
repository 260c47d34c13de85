package cli

import (
	"fmt"
	"slices"

	"parley/spec"
)

var taskGrantFlags = []flag{
	{"tasks", "in place of a room: let it work on the tasks that its relationships queue; each counts as a turn"},
	{"assign", "in place of a room: let it assign tasks to anyone"},
	{"type", "with --tasks, only those of this `TYPE`; can be repeated"},
	{"class", "with --tasks, those in rooms of class `c1|c2|c3`; can be repeated (default c1)"},
}

// taskGrantOf returns an agent's standing grant for tasks, or nil.
func taskGrantOf(all spec.TaskGrants, agent spec.PersonID) *spec.TaskGrant {
	if at := slices.IndexFunc(all.Grants, func(grant spec.TaskGrant) bool { return grant.Holder == agent }); at >= 0 {
		return &all.Grants[at]
	}
	return nil
}

func allowTasks(s *session) error {
	if !s.has("tasks") && !s.has("assign") {
		return Usagef("--type and --class go with --tasks")
	} else if slices.ContainsFunc([]string{"room", "speak", "sink", "depth"}, s.has) {
		return Usagef("a grant for tasks is apart from those for rooms; allow each with a command of its own")
	}
	agent, err := s.ownAgent()
	if err != nil {
		return err
	}
	var terms spec.TaskGrantTerms
	if all, err := call(s, spec.ListTaskGrants, spec.Empty{}); err != nil {
		return err
	} else if current := taskGrantOf(all, agent.PersonID); current != nil && !s.has("reset") { // Changing one term must not quietly lift the others.
		terms = current.Terms
	}
	if err := s.readTaskGrantTerms(&terms); err != nil {
		return err
	}
	grant, err := call(s, spec.GrantTasks, spec.ToAgent[spec.TaskGrantTerms]{Agent: string(agent.PersonID), Body: terms})
	if err != nil {
		return err
	}
	return s.describe(grant, append([]row{{"Allowed", "@" + agent.Handle}}, taskGrantRows(&grant)...)...)
}

func (s *session) readTaskGrantTerms(terms *spec.TaskGrantTerms) error {
	limits := spec.Terms{Budget: terms.Budget, ExpiresAt: terms.ExpiresAt}
	if err := s.readLimits(&limits); err != nil {
		return err
	}
	terms.Budget, terms.ExpiresAt = limits.Budget, limits.ExpiresAt
	terms.Process, terms.Assign = terms.Process || s.has("tasks"), terms.Assign || s.has("assign")
	if s.has("type") {
		terms.TaskTypes = s.arguments["type"]
	}
	if s.has("class") {
		terms.Classes = s.classes()
	}
	if s.has("from") {
		terms.Senders = nil
	}
	for _, who := range s.arguments["from"] {
		sender, err := s.client.AddressOf(s.ctx, handle(who))
		if err != nil {
			return err
		}
		terms.Senders = append(terms.Senders, sender)
	}
	return nil
}

func disallowTasks(s *session) error {
	if s.has("room") {
		return Usagef("--room does not go with --tasks")
	}
	agent, err := s.ownAgent()
	if err == nil {
		_, err = call(s, spec.RevokeTaskGrant, spec.OfAgent{Agent: string(agent.PersonID)})
	}
	return s.confirm(err, "Disallowed")
}

func taskGrantRows(grant *spec.TaskGrant) []row {
	if grant == nil {
		return nil
	}
	terms := grant.Terms
	may := append(listIf(terms.Process, "work on what its relationships queue"), listIf(terms.Assign, "assign to anyone")...)
	return []row{
		{"Tasks", "may " + join(may)}, {"  From", join(terms.Senders)}, {"  Types", join(terms.TaskTypes)}, {"  Classes", join(terms.Classes)},
		{"  Used", fmt.Sprintf("%d of %d tasks, %d of %d tokens, %s of %s", grant.Uses, terms.Budget.Turns, grant.Used.Tokens, terms.Budget.Tokens, dollars(grant.Used.SpendMicros), dollars(terms.Budget.SpendMicros))},
		{"  Expires", grant.ExpiresAt},
	}
}
