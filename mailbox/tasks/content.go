package tasks

import (
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"parley/mailbox/tasks/delivery"
	"parley/roomserver"
	"parley/spec"
)

// What can be checked of a task's events without their room.

const (
	maxTermRunes   = 200
	maxSealedBytes = 4 * (spec.MaxBodyBytes + spec.MaxTaskDataBytes)
	maxUsage       = 1e12
)

var taskType = spec.Pattern(`^[a-z0-9][a-z0-9._:-]{0,63}$`)

func invalid(format string, args ...any) error {
	return spec.Errorf(spec.InvalidRequest, format, args...)
}

func repeats[T cmp.Ordered](values []T) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(values)))) != len(values)
}

func checkAddress(field string, who spec.Address) error {
	if !who.Valid() {
		return invalid("%s takes an address such as bob@example.com or bob/reviewer@example.com, and not %.80q", field, who)
	}
	return nil
}

func checkAssignment(a *spec.Assignment) error {
	switch {
	case len(a.To) == 0 || len(a.To) > spec.MaxTaskRecipients || repeats(a.To):
		return invalid("a task goes to 1 to %d different recipients", spec.MaxTaskRecipients)
	case size(a.TaskText) == len(a.Schema):
		return invalid("the task's text is empty")
	case a.Schema != nil && a.Response == nil, a.Response != nil && (a.Response.SchemaID == "") != (a.Schema == nil):
		return invalid("a schema and a response.schema_id come together")
	case a.Response != nil && a.Response.SchemaDigest != spec.Hash{}:
		return invalid("the server sets response.schema_digest")
	case a.Response != nil && len(a.To) > 1:
		return invalid("one recipient is responsible for an answer; assign a task to each")
	case a.Schema != nil:
		if _, err := compileSchema(a.Schema); err != nil {
			return err
		}
	}
	for _, to := range a.To {
		if err := checkAddress("to", to); err != nil {
			return err
		}
	}
	return cmp.Or(checkTerms(&a.TaskTerms), checkText(a.TaskText))
}

func checkTerms(terms *spec.TaskTerms) error {
	names := slices.Clone(terms.Tools)
	for _, intent := range terms.Intents {
		if err := roomserver.OneOf("an intent's access", intent.Access, spec.ReadAccess, spec.AppendAccess, spec.WriteAccess); err != nil {
			return err
		}
		names = append(names, intent.Resource, cmp.Or(intent.Operation, "any"))
	}
	if terms.Response != nil {
		names = append(names, cmp.Or(terms.Response.SchemaID, "none"))
	}
	switch budget, source := terms.Budget, terms.Source; {
	case terms.Type != "" && !taskType().MatchString(terms.Type):
		return invalid("a task's type is up to 64 lower-case letters, digits and . _ : -")
	case max(len(terms.Intents), len(terms.Tools)) > spec.MaxTaskIntents:
		return spec.Errorf(spec.TooLarge, "a task has at most %d intents, and as many tools", spec.MaxTaskIntents)
	case slices.Contains(names, ""):
		return invalid("a resource or tool has no name")
	case repeats(resourcesOf(terms.Intents)):
		return invalid("a task has one intent for each resource")
	case min(budget.Tokens, budget.SpendMicros) < 0 || max(budget.Tokens, budget.SpendMicros) > maxUsage:
		return invalid("the budget is out of range")
	case !terms.Deadline.IsZero() && terms.DeliverBy.After(terms.Deadline):
		return invalid("deliver_by is after the deadline")
	case source != spec.TaskSource{} && (!spec.IsRoomID(string(source.Room)) || source.Event.Seq() == 0):
		return invalid("source takes the IDs of a room and of an event")
	}
	for _, name := range append(names, string(terms.Source.Event)) {
		if err := spec.CheckLine("a name in the task's terms", name, maxTermRunes+len(spec.DomainOf(terms.Source.Event))); err != nil {
			return err
		}
	}
	return nil
}

func resourcesOf(intents []spec.Intent) (resources []string) {
	for _, intent := range intents {
		resources = append(resources, intent.Resource)
	}
	return resources
}

// size is about how much a text takes to release, and 0 if there is none.
func size(text spec.TaskText) int {
	const fileBytes = 1 << 10
	return len(text.Body) + len(text.Data) + len(text.Schema) + len(text.Sealed) + len(text.Files)*fileBytes
}

func checkText(text spec.TaskText) error {
	switch {
	case len(text.Sealed) > 0 && size(text) > len(text.Sealed):
		return invalid("a sealed text has nothing beside it")
	case len(text.Sealed) > maxSealedBytes:
		return spec.Errorf(spec.TooLarge, "the sealed text is %d bytes; the limit is %d", len(text.Sealed), maxSealedBytes)
	case len(text.Data) > spec.MaxTaskDataBytes:
		return spec.Errorf(spec.TooLarge, "data is %d bytes; the limit is %d, so send a file", len(text.Data), spec.MaxTaskDataBytes)
	case text.Data != nil && text.Data.Kind() != jsontext.Value("{}").Kind():
		return invalid("data must be a JSON object")
	case len(text.Files) > spec.MaxAttachments:
		return spec.Errorf(spec.TooLarge, "the text has %d files; the limit is %d", len(text.Files), spec.MaxAttachments)
	case text.Body != "":
		return spec.CheckBody(text.Body)
	}
	return nil
}

// checkClass keeps plain text out of an encrypted room.
func checkClass(room spec.RoomID, text spec.TaskText) error {
	switch {
	case room.Encrypted() && size(text) > len(text.Sealed):
		return invalid("a task in an encrypted room takes only sealed texts; send with a client that holds the room's keys")
	case !room.Encrypted() && len(text.Sealed) > 0:
		return invalid("only a task in an encrypted room has sealed texts")
	}
	for _, file := range text.Files {
		if !file.ArtifactID.In(room) || file.Key != "" {
			return invalid("%.200q is not a file of the task's room", file.ArtifactID)
		} else if err := file.Check(spec.Managed); err != nil {
			return err
		}
	}
	return nil
}

func checkReport(name spec.EventType, r *spec.TaskReport) error {
	is := func(names ...spec.EventType) bool { return slices.Contains(names, name) }
	chooses, fenced := is(spec.TaskEffect, spec.TaskResolve), delivery.Fenced(name)
	for _, field := range []struct {
		name                   string
		given, allowed, needed bool
	}{
		{"fence", r.Fence != 0, fenced, fenced},
		{"revision", r.Revision != 0, true, is(spec.TaskResolve)},
		{"lease_seconds", r.LeaseSeconds != 0, is(spec.TaskStart, spec.TaskProgress), false},
		{"state", r.State != "", chooses, chooses},
		{"to", r.To != "", is(spec.TaskHandOff), is(spec.TaskHandOff)},
		{"retryable", r.Retryable, is(spec.TaskFail), false},
		{"reason", r.Reason != "", is(spec.TaskFail), false},
		{"request_digest", r.RequestDigest != spec.Hash{}, is(spec.TaskComplete), false},
		{"schema", r.Schema != nil, false, false},
		{"text", size(r.TaskText) > 0, !is(spec.TaskHold, spec.TaskCustody, spec.TaskStart), is(spec.TaskAsk, spec.TaskReply)},
	} {
		if field.given && !field.allowed {
			return invalid("%s takes no %s", name, field.name)
		} else if !field.given && field.needed {
			return invalid("%s needs a %s", name, field.name)
		}
	}
	switch longest := int64(spec.MaxTaskLease / time.Second); {
	case r.Fence < 0 || r.Revision < 0:
		return invalid("a fence or revision counts from 1")
	case r.LeaseSeconds < 0 || r.LeaseSeconds > longest:
		return invalid("lease_seconds is from 1 to %d", longest)
	case r.Reason != "" && spec.Reasons[r.Reason] == "":
		return invalid("%.80q is not a reason; say it in the body", r.Reason)
	case chooses && !slices.Contains(delivery.States(name), r.State):
		return roomserver.OneOf("state", r.State, delivery.States(name)...)
	case r.To != "" && !r.To.Valid():
		return checkAddress("to", r.To)
	case r.Recipient != "" && !r.Recipient.Valid():
		return checkAddress("recipient", r.Recipient)
	}
	return checkText(r.TaskText)
}

func checkPartition(p *spec.Partition) error {
	if len(p.Release)+len(p.Reject) > spec.MaxOpenTasks {
		return spec.Errorf(spec.TooLarge, "a partition names at most %d tasks", spec.MaxOpenTasks)
	}
	return cmp.Or(checkAddress("recipient", p.Recipient), spec.CheckLine("resource", p.Resource, 2*maxTermRunes))
}

// checkFact is for what a partner relays. It is shown to people as a server's own words.
func checkFact(f *spec.TaskFact) error {
	if _, known := spec.TaskStates[f.State]; !known || f.By != "" && !f.By.Valid() || !f.Recipient.Valid() || f.Offer != nil && !f.Offer.Assigner.Valid() {
		return invalid("the fact is malformed")
	} else if f.Offer != nil {
		if err := cmp.Or(checkTerms(&f.Offer.TaskTerms), spec.CheckLine("the offer", string(f.Offer.Direction)+string(f.Offer.KeyEvent), 1000)); err != nil {
			return err
		}
	}
	return spec.CheckLine("the fact", f.Reason+f.Device+string(f.HarnessKind)+string(f.Evidence), 2000)
}
