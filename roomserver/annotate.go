package roomserver

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/go-json-experiment/json"

	"parley/internal/store"
	"parley/spec"
)

// annotate folds into each message what later events made of it, counting only
// the events that the caller may see.
func (v *View) annotate(ctx context.Context, events []spec.Event) error {
	messages := map[int64]*spec.Event{}
	for i := range events {
		if event := &events[i]; event.Type == spec.Message {
			event.AsOf, messages[event.Seq] = v.AsOf, event
		}
	}
	if len(messages) == 0 || v.endsUntouched(events) {
		return nil
	}
	targets := slices.Sorted(maps.Keys(messages))
	latestEdits, err := v.countRelations(ctx, messages, targets)
	if err != nil {
		return err
	} else if v.Room.Class != spec.Managed { // An edit's ciphertext opens only as the event that it was sent as.
		return v.markEdited(ctx, messages)
	}
	if err := v.applyEdits(ctx, messages, latestEdits); err != nil {
		return err
	}
	return v.addReactions(ctx, messages, targets)
}

// endsUntouched reports whether events are the room's last, and none of them refers to
// another. Then nothing has been made of them yet, as is usual for a reader who catches up.
func (v *View) endsUntouched(events []spec.Event) bool {
	for i := range events {
		event := &events[i]
		if event.Seq != v.AsOf-int64(len(events)-1-i) || event.Thread != "" || event.Target != "" || event.Withheld {
			return false
		}
	}
	return true
}

// targetFilter is the condition on $4 and $5 that finds rows for targets. One
// range is much cheaper than a seek for each, as long as they lie close together.
func targetFilter(targets []int64) (condition string, args []any) {
	if first, last := targets[0], targets[len(targets)-1]; last-first < 4*int64(len(targets)) {
		return `target BETWEEN $4 AND $5`, []any{first, last}
	}
	return `target = ANY($4)`, []any{targets}
}

// eachRelated runs a query once for each stretch of history that the caller sees.
func (v *View) eachRelated(ctx context.Context, selectFrom, suffix string, targets []int64, visit func(store.Row) error) error {
	condition, targetArgs := targetFilter(targets)
	query := selectFrom + ` WHERE room = $1 AND seq BETWEEN $2 AND $3 AND seq NOT IN ` + inQuarantine + ` AND ` + condition + suffix
	for _, visible := range v.Ranges() {
		if visible.Until < targets[0] {
			continue
		}
		if err := v.service.db.Each(ctx, query, append([]any{v.Room.Number, visible.From, visible.Until}, targetArgs...), visit); err != nil {
			return err
		}
	}
	return nil
}

func (v *View) countRelations(ctx context.Context, messages map[int64]*spec.Event, targets []int64) (latestEdits map[int64]int64, err error) {
	latestEdits = map[int64]int64{}
	return latestEdits, v.eachRelated(ctx, `SELECT kind, target, count(*), max(seq) FROM relations`,
		` AND kind IN ('reply', 'edit', 'pin') GROUP BY kind, target`, targets, func(row store.Row) error {
			var kind string
			var target, count, last int64
			err := row.Scan(&kind, &target, &count, &last)
			switch message := messages[target]; {
			case message == nil:
			case kind == relationReply:
				message.Replies += count
			case kind == relationPin:
				message.Pinned = true
			case !message.Deleted && !message.Quarantined:
				latestEdits[target] = last
			}
			return err
		})
}

func (v *View) applyEdits(ctx context.Context, messages map[int64]*spec.Event, latestEdits map[int64]int64) error {
	edits, err := v.service.loadSeqs(ctx, v.Room.Number, slices.Sorted(maps.Values(latestEdits)), math.MaxInt)
	if err != nil {
		return err
	}
	for _, edit := range edits {
		message := messages[edit.Target.Seq()]
		if message.Content, _, err = v.Open(edit); err != nil {
			return err
		}
		message.Deleted = message.Content == nil // between the two queries
		message.EditedAt, message.Mentions, message.MentionsRoom = spec.TimeOf(edit.TimeMS), edit.Mentions, edit.MentionsRoom
	}
	return nil
}

func (v *View) addReactions(ctx context.Context, messages map[int64]*spec.Event, targets []int64) error {
	type reaction struct {
		target, seq int64
		person      spec.PersonID
		tag         []byte
	}
	var reactions []reaction
	examples := map[string]int64{} // for each tag, an event whose payload has the emoji
	err := v.eachRelated(ctx, `SELECT target, seq, person, tag FROM reactions`, ` ORDER BY seq`, targets, func(row store.Row) error {
		var r reaction
		err := row.Scan(&r.target, &r.seq, &r.person, &r.tag)
		if messages[r.target] != nil {
			reactions, examples[string(r.tag)] = append(reactions, r), r.seq
		}
		return err
	})
	if err != nil {
		return err
	}
	emojis, err := v.emojis(ctx, slices.Sorted(maps.Values(examples)))
	if err != nil {
		return err
	}
	for _, r := range reactions {
		message, emoji := messages[r.target], emojis[examples[string(r.tag)]]
		at := slices.IndexFunc(message.Reactions, func(other spec.Reaction) bool { return other.Emoji == emoji })
		if at < 0 {
			at, message.Reactions = len(message.Reactions), append(message.Reactions, spec.Reaction{Emoji: emoji})
		}
		message.Reactions[at].People = append(message.Reactions[at].People, r.person)
	}
	return nil
}

func (v *View) emojis(ctx context.Context, seqs []int64) (map[int64]string, error) {
	stored, err := v.service.loadSeqs(ctx, v.Room.Number, seqs, math.MaxInt)
	if err != nil {
		return nil, err
	}
	emojis := map[int64]string{}
	for _, event := range stored {
		content, _, err := v.Open(event)
		var reaction spec.ReactionContent
		if err == nil && content != nil {
			err = json.Unmarshal(content, &reaction)
		}
		if err != nil {
			return nil, err
		}
		emojis[event.Seq] = reaction.Emoji
	}
	return emojis, nil
}
