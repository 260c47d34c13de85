package cli

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"

	"parley/clients/sdk"
	"parley/spec"
)

var placeFlags = []flag{
	{"room", "in this `ROOM`, and not in your DM with the recipient or its owner"},
	{"class", "in the DM of class `c1|c2|c3`"},
	{"key", "assign once however often it is repeated with this `KEY`"},
	{"wait", "wait for its result, as 'task wait' does"},
	timeoutFlag,
}

var termFlags = []flag{
	{"deadline", "it expires after this `DATE`, or a time such as 12h or 7d (default 30d, or the relationship's)"},
	{"deliver-by", "it expires if its recipient has not got it by this `DATE`, or time"},
	{"type", "the `TYPE` that relationships and grants know it by (default general)"},
	{"data", "its input: a JSON object, or a `FILE` that holds one"},
	{"read", "it reads this `RESOURCE`; can be repeated, as can the next four"},
	{"append", "it adds to this `RESOURCE`"},
	{"write", "it changes this `RESOURCE`"},
	{"exclusive", "no other task may touch this `RESOURCE` meanwhile"},
	{"tool", "it expects to need this `TOOL`, which grants nothing"},
	{"tokens", "it may use at most `N` tokens"},
	{"spend", "it may cost at most this many US `DOLLARS`"},
}

func assignTask(s *session) (err error) {
	task := sdk.NewTask{To: strings.Split(s.value("WHO"), ",")}
	if task.Body, err = s.text(); err != nil {
		return err
	}
	return s.assign(task)
}

func requestAnswer(s *session) (err error) {
	task := sdk.NewTask{To: []string{s.value("WHO")}}
	if task.Schema, err = s.object("schema", spec.MaxSchemaBytes); err != nil {
		return err
	}
	if task.Body, err = s.text(); err != nil {
		return err
	}
	task.Response = sdk.ObligationFor(task.Schema)
	return s.assign(task)
}

func assignActionItem(s *session) error {
	room, err := s.room()
	if err != nil {
		return err
	}
	meeting, meetingErr := s.meeting(room)
	event, err := s.event(room, "EVENT")
	if err := cmp.Or(meetingErr, err); err != nil {
		return err
	} else if event == "" {
		return list(s, each(meeting.ActionItems, nil), "EVENT,FOR,DUE,ITEM", func(item *spec.ActionItem) row {
			return row{item.EventID.Seq(), cmp.Or(item.Assignee, &spec.Profile{}).Handle, item.Due, item.Body}
		})
	}
	at := slices.IndexFunc(meeting.ActionItems, func(item spec.ActionItem) bool { return item.EventID == event })
	if at < 0 {
		return spec.Errorf(spec.NotFound, "the event is not an action item; 'parley task from-meeting %s' lists them", room)
	}
	item := &meeting.ActionItems[at]
	who := cmp.Or(s.value("to"), cmp.Or(item.Assignee, &spec.Profile{}).Handle)
	if who == "" {
		return Usagef("the item names nobody; say who with --to")
	}
	// With the item as its key, making a task of it twice makes one.
	task := sdk.NewTask{To: []string{who}, Key: spec.Hash(sha256.Sum256([]byte(string(event) + handle(who)))).String(), Class: spec.ClassOf(room)}
	task.Body, task.Source = item.Body, spec.TaskSource{Room: room, Event: event}
	if task.Deadline, err = (arguments{"due": strings.Fields(item.Due)}).deadline("due"); err != nil {
		return err
	}
	return s.assign(task)
}

// assign completes a task from the flags, and sends it.
func (s *session) assign(given sdk.NewTask) (err error) {
	if s.has("room") && s.has("class") {
		return Usagef("--class chooses a DM, so it does not go with --room")
	} else if len(given.To) > 1 && !s.has("room") {
		return Usagef("a task for several needs a --room that they are all in")
	}
	for i, who := range given.To {
		given.To[i] = handle(who)
	}
	given.Key, given.Class = cmp.Or(s.value("key"), given.Key, sdk.NewKey()), cmp.Or(spec.Class(s.value("class")), given.Class)
	_, timeoutErr := s.duration("timeout", 0)
	if given.Data, err = s.object("data", spec.MaxTaskDataBytes); cmp.Or(err, timeoutErr) != nil {
		return cmp.Or(err, timeoutErr)
	}
	if err := cmp.Or(s.readTaskTerms(&given.TaskTerms), s.checkTaskFiles(s.has("room"))); err != nil {
		return err
	}
	given.Upload = func(room spec.RoomID) ([]spec.Attachment, error) { return s.uploadTaskFiles(room, given.Key) }
	if given.Room, err = s.optionalRoom(); err != nil {
		return err
	}
	task, err := s.assignWithMission(given)
	switch {
	case sdk.Temporary(err) && task.TaskID != "":
		return mayBeStored(err, "task", given.Key)
	case err != nil:
		return err
	case s.has("wait"):
		s.tell("Assigned %s. Waiting…", task.TaskID)
		return waitForTask(s, &task)
	}
	return s.summarize(&task)
}

func (a arguments) readTaskTerms(terms *spec.TaskTerms) (err error) {
	var limits spec.Terms
	deadline, deadlineErr := a.deadline("deadline")
	terms.DeliverBy, err = a.deadline("deliver-by")
	if err := cmp.Or(err, deadlineErr, a.readLimits(&limits)); err != nil {
		return err
	}
	terms.Type, terms.Tools, terms.Deadline = a.value("type"), a["tool"], cmp.Or(deadline, terms.Deadline)
	terms.ShareFiles = a.has("share-files")
	terms.Budget = spec.Usage{Tokens: limits.Budget.Tokens, SpendMicros: limits.Budget.SpendMicros}
	for _, access := range []spec.Access{spec.ReadAccess, spec.AppendAccess, spec.WriteAccess} {
		for _, resource := range a[string(access)] {
			terms.Intents = append(terms.Intents, spec.Intent{Resource: resource, Access: access, Exclusive: slices.Contains(a["exclusive"], resource)})
		}
	}
	for _, resource := range a["exclusive"] {
		if !slices.ContainsFunc(terms.Intents, func(intent spec.Intent) bool { return intent.Resource == resource }) {
			terms.Intents = append(terms.Intents, spec.Intent{Resource: resource, Access: spec.WriteAccess, Exclusive: true})
		}
	}
	return nil
}
