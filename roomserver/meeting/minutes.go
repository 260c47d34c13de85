package meeting

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"parley/internal/identity"
	"parley/spec"
)

// Minutes returns the meeting's record as Markdown.
func (s *Service) Minutes(ctx context.Context, caller *identity.Caller, in *spec.InRoom) (spec.Document, error) {
	r, err := s.read(ctx, caller, in.Room)
	if err != nil {
		return spec.Document{}, err
	}
	return spec.Document{Filename: r.filename("-minutes.md"), MediaType: "text/markdown", Text: r.minutes()}, nil
}

var notInFilenames = spec.Pattern(`[^\pL\pM\pN]+`)

func (r *record) filename(suffix string) string {
	name := strings.Trim(notInFilenames().ReplaceAllString(strings.ToLower(r.Name), "-"), "-")
	return fmt.Sprintf("%s-%.40s%s", r.Start.UTC().Format(time.DateOnly), cmp.Or(name, "meeting"), suffix)
}

var markdownSyntax = spec.Pattern("[\\\\`*_\\[\\]<>#|~&$]|^[-+=]|^\\d+[.)]")

// plain keeps someone's text on one line and out of the document's structure, so
// that a contribution cannot pass for a decision.
func plain(text string) string {
	line := strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || spec.IsControl(r) }), " ")
	return markdownSyntax().ReplaceAllStringFunc(line, func(syntax string) string {
		return syntax[:len(syntax)-1] + `\` + syntax[len(syntax)-1:]
	})
}

func named(people ...spec.Profile) string {
	names := make([]string, len(people))
	for i, person := range people {
		names[i] = plain(person.Name + " (@" + person.Handle + ")")
	}
	return strings.Join(names, ", ")
}

type document struct {
	strings.Builder
	encrypted bool
}

// words leaves a blank as it is. Nothing that has been through [plain] can look like one.
func (d *document) words(text string) string {
	if d.encrypted {
		return text
	}
	return plain(text)
}

func (d *document) line(format string, args ...any) { fmt.Fprintf(d, format+"\n", args...) }

func (r *record) minutes() string {
	const layout = "2006-01-02 15:04"
	d := document{encrypted: r.RoomID.Encrypted()}
	d.line("# Minutes: %s\n", plain(r.Name))
	if !r.Ended {
		d.line("_Draft: the meeting has not ended._\n")
	}
	d.line("- **Scheduled:** %s to %s UTC", r.Start.UTC().Format(layout), r.End.UTC().Format(layout))
	d.line("- **Chair:** %s", named(r.Chair))
	d.line("- **Present:** %s", named(r.attendees...))
	nothing := "\nNothing was recorded.\n"
	if !r.Since.IsZero() {
		nothing = "\nNothing was recorded in that time.\n"
		d.line("- **Covers:** only from %s UTC, since you cannot read further back", r.Since.UTC().Format(layout))
	}
	for item, title := range r.Agenda {
		d.line("\n## %d. %s", item+1, d.words(title))
		d.WriteString(cmp.Or(r.outcomes(func(other int) bool { return other == item+1 }), nothing))
	}
	if rest := r.outcomes(func(item int) bool { return item < 1 || item > len(r.Agenda) }); rest != "" {
		d.line("\n## General")
		d.WriteString(rest)
	}
	if len(r.ActionItems) > 0 {
		d.line("\n## Action items\n")
	}
	for _, item := range r.ActionItems {
		text := d.words(item.Body)
		if item.Assignee != nil {
			text = "**" + named(*item.Assignee) + ":** " + text
		}
		if item.Due != "" {
			text += " (due " + item.Due + ")"
		}
		d.line("- [ ] %s", text)
	}
	return d.String()
}

func (r *record) outcomes(under func(item int) bool) string {
	d := document{encrypted: r.RoomID.Encrypted()}
	for _, round := range r.Rounds {
		if under(round.Item) {
			d.round(round)
		}
	}
	for _, vote := range r.Votes {
		if under(vote.Item) {
			d.vote(vote)
		}
	}
	for _, decision := range r.Decisions {
		if under(decision.Item) {
			d.line("\n**Decision:** %s", d.words(decision.Body))
		}
	}
	return d.String()
}

func (d *document) round(round spec.Round) {
	d.line("\n**Brainstorm:** %s\n", d.words(round.Prompt))
	if round.Open || round.Count == 0 {
		d.line("- _%d so far._", round.Count)
		return
	}
	for _, idea := range round.Contributions {
		d.line("- %s: %s", named(spec.Profile{Handle: idea.Sender.Handle, Name: idea.Sender.Name}), d.words(idea.Body))
	}
}

func (d *document) vote(vote spec.Vote) {
	label := "Vote"
	if vote.Open {
		label = "Vote (still open)"
	}
	d.line("\n**%s:** %s\n\n| Option | Votes | Voters |\n|---|---|---|", label, d.words(vote.Question))
	for _, option := range vote.Options {
		d.line("| %s | %d | %s |", d.words(option.Text), len(option.Voters), named(option.Voters...))
	}
}
