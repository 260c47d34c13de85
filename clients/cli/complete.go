package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"parley/clients/sdk"
	"parley/spec"
)

const completionTimeout = 2 * time.Second

// A shell puts a completion on the command line and evaluates that to complete
// the next word, so only plain words are offered.
var (
	plainWord   = spec.Pattern(`^[\pL\pN@][\pL\pM\pN@ .,:_-]*$`)
	notPlainRun = spec.Pattern(`[^\pL\pM\pN@ .,_-]+`)
)

// complete offers values for a parameter or flag, by its placeholder.
func complete(cmd *cobra.Command, placeholder, typed string) (offers []string, _ cobra.ShellCompDirective) {
	offer := func(word, description string) {
		if plainWord().MatchString(word) && strings.HasPrefix(word, typed) {
			offers = append(offers, cobra.CompletionWithDesc(word, notPlainRun().ReplaceAllString(description, " ")))
		}
	}
	switch {
	case placeholder == "FILE", placeholder == "COMMAND", placeholder == "PROFILE":
		return nil, cobra.ShellCompDirectiveDefault
	case strings.Contains(placeholder, "|"):
		return strings.Split(placeholder, "|"), cobra.ShellCompDirectiveNoFileComp
	case completers[placeholder] != nil:
		s := newSession(cmd, nil)
		var cancel context.CancelFunc
		s.ctx, cancel = context.WithTimeout(cmd.Root().Context(), completionTimeout)
		defer cancel()
		if s.findProfile() == nil && s.open(sdk.Options{RetryFor: sdk.NoRetry}) == nil {
			completers[placeholder](s, typed, offer)
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

// A completer that fails offers nothing: the command itself will say why.
var completers = map[string]func(s *session, typed string, offer func(word, description string)){
	"ROOM": func(s *session, _ string, offer func(word, description string)) {
		mine, _ := call(s, spec.ListRooms, spec.Empty{})
		if s.cmd.Name() == "join" {
			open, _ := call(s, spec.BrowseRooms, spec.PageQuery{})
			for _, room := range open.Rooms {
				if room.Membership == spec.Outside {
					mine.Rooms = append(mine.Rooms, room)
				}
			}
		}
		uses := map[string]int{}
		for _, room := range mine.Rooms {
			uses[room.Name]++
		}
		for _, room := range mine.Rooms {
			switch {
			case room.Kind == spec.KindDM:
				offer(s.title(&room), "direct messages")
			case plainWord().MatchString(room.Name) && room.Name[0] != '@' && uses[room.Name] == 1:
				offer(room.Name, room.Topic)
			default:
				offer(string(room.RoomID), room.Name)
			}
		}
	},
	"PERSON": func(s *session, typed string, offer func(word, description string)) {
		contacts, _ := call(s, spec.ListContacts, spec.PageQuery{Query: handle(typed)})
		for _, person := range contacts.People {
			offer(when(strings.HasPrefix(typed, "@"), "@")+person.Handle, person.Name)
		}
	},
	"AGENT": func(s *session, _ string, offer func(word, description string)) {
		mine, _ := call(s, spec.ListAgents, spec.Empty{})
		for _, agent := range mine.Agents {
			offer(nameOf(agent.Handle), string(agent.Presence))
		}
	},
	"TASK": func(s *session, _ string, offer func(word, description string)) {
		latest, _ := call(s, spec.ListTasks, spec.TaskQuery{})
		for _, task := range latest.Tasks {
			offer(shortID(task.TaskID), string(task.State)+" from "+string(task.Assigner))
		}
	},
	"DEVICE": func(s *session, _ string, offer func(word, description string)) {
		devices, _ := call(s, spec.ListHarnesses, spec.Empty{})
		for _, device := range devices.Harnesses {
			if device.RevokedAt.IsZero() {
				offer(string(device.HarnessID), device.Name)
			}
		}
	},
}
