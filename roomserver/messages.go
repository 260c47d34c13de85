package roomserver

import (
	"context"
	"errors"
	"slices"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// The kinds of row in the relations table.
const (
	relationReply    = "reply"
	relationEdit     = "edit"
	relationFollower = "follower"
	relationDeletion = "deletion"
	relationPin      = "pin"
)

// rememberedRoots is how many of a room's threads take a reply without a query.
const rememberedRoots = 64

var aMessage = []spec.EventType{spec.Message}

// textOrFiles leaves the files to the package that keeps them.
var textOrFiles = Content(func(message *spec.MessageContent) error {
	if message.Body == "" && len(message.Files) > 0 {
		return nil
	}
	return spec.CheckBody(message.Body)
})

var messageTypes = []EventType{
	{Name: spec.Message, Parse: textOrFiles, Apply: applyMessage, Mirror: indexMessage, Threaded: true, Stamped: true, Mentions: true},
	{Name: spec.MessageEdit, Parse: textOrFiles, Apply: applyEdit, Mirror: indexEdit, Targets: aMessage, Mentions: true},
	{
		Name: spec.MessageDelete, Apply: applyDelete, Mirror: hide, WhileArchived: true,
		Targets: []spec.EventType{spec.Message, spec.RoundContribution, spec.MeetingDecision, spec.MeetingActionItem, spec.TaskAssign},
	},
	{Name: spec.MessagePin, Apply: applyPin, Mirror: pin, Targets: aMessage},
	{Name: spec.MessageUnpin, Apply: applyUnpin, Mirror: unpin, Targets: aMessage},
}

var errDeleted = spec.Errorf(spec.Conflict, "the message has been deleted")

func applyMessage(e *Event) error {
	if e.ReplyTo != "" {
		if err := e.checkQuote(); err != nil {
			return err
		}
	}
	if e.Thread != "" && !slices.Contains(e.state.roots, e.Thread) {
		if err := e.service.checkRoot(e.Context(), e.Room.Number, e.Thread); err != nil {
			return err
		}
		e.state.roots = append(e.state.roots[max(0, len(e.state.roots)+1-rememberedRoots):], e.Thread)
	}
	e.keepQuotable()
	return indexMessage(e)
}

// checkRoot lets a newcomer read and add to the replies under a root from before
// their time. A copy may not hold that root, and goes by its first reply.
func (s *Service) checkRoot(ctx context.Context, room int64, id spec.EventID) error {
	root, err := s.loadByID(ctx, room, id)
	if errors.Is(err, errNoSuchEvent) {
		reply, err := store.List(ctx, s.db, scanStored, selectStored+`
			WHERE room = $1 AND seq = (SELECT min(seq) FROM relations WHERE room = $1 AND kind = $2 AND target = $3)`, room, relationReply, id.Seq())
		if err != nil || len(reply) > 0 && reply[0].Thread == id {
			return err
		}
	}
	if err == nil && (root.Type != spec.Message || root.Thread != "") {
		return spec.Errorf(spec.InvalidRequest, "a thread's root must be a message that is not in a thread itself")
	}
	return err
}

func indexMessage(e *Event) error {
	if e.erased() {
		return nil
	}
	if e.Thread != "" {
		e.relate(relationReply, e.Thread.Seq(), e.Seq)
	}
	e.indexMentions(e.Seq)
	return nil
}

// erased reports whether a copied event was deleted before it arrived.
func (e *Event) erased() bool { return e.entry.Hidden == ledger.Deleted }

func applyEdit(e *Event) error {
	message := e.TargetEvent
	if message.Deleted() {
		return errDeleted
	}
	if edits, err := e.countRelations(relationEdit, message.Seq); err != nil {
		return err
	} else if edits >= spec.MaxEdits {
		return spec.Errorf(spec.TooLarge, "a message can be edited %d times; send a new one", spec.MaxEdits)
	}
	return indexEdit(e)
}

func indexEdit(e *Event) error {
	message := e.TargetEvent
	e.relate(relationEdit, message.Seq, e.Seq)
	e.Write(`UPDATE log SET edit_bytes = $3 WHERE room = $1 AND seq = $2 AND edit_bytes < $3`, e.Room.Number, message.Seq, int64(len(e.Payload())))
	e.Write(`DELETE FROM mentions WHERE room = $1 AND seq = $2`, e.Room.Number, message.Seq)
	if !e.erased() {
		e.indexMentions(message.Seq)
	}
	return nil
}

func applyDelete(e *Event) error {
	if e.TargetEvent.Deleted() {
		return spec.Errorf(spec.NoChange, "the message is already deleted")
	}
	return hide(e)
}

// hide hides every version and follower at once. The purge erases them soon after.
func hide(e *Event) error {
	const versions = `room = $1 AND hidden <> $3 AND seq IN (
		SELECT seq FROM relations WHERE room = $1 AND kind IN ('edit', 'follower') AND target = $2 UNION ALL SELECT $2)`
	room, target := e.Room.Number, e.TargetEvent
	e.Write(`INSERT INTO purges SELECT room, seq, seq FROM log WHERE `+versions, room, target.Seq, int64(ledger.Deleted))
	e.Write(`UPDATE log SET hidden = $3 WHERE `+versions, room, target.Seq, int64(ledger.Deleted))
	if target.Type == spec.Message {
		e.relate(relationDeletion, target.Seq, e.Seq)
	}
	e.unrelate(relationReply, target.Thread.Seq(), target.Seq)
	e.unrelate(relationPin, target.Seq, target.Seq)
	e.Write(`DELETE FROM reactions WHERE room = $1 AND target = $2`, room, target.Seq)
	e.Write(`DELETE FROM mentions WHERE room = $1 AND seq = $2`, room, target.Seq)
	return nil
}

func applyPin(e *Event) error {
	pins, err := e.service.pins(e.Context(), e.Room.Number)
	switch seq := e.TargetEvent.Seq; {
	case err != nil:
		return err
	case e.TargetEvent.Deleted():
		return errDeleted
	case slices.Contains(pins, seq):
		return spec.Errorf(spec.NoChange, "the message is already pinned")
	case len(pins) >= spec.MaxPins:
		return spec.Errorf(spec.TooLarge, "a room holds %d pins; unpin one first", spec.MaxPins)
	}
	return pin(e)
}

func pin(e *Event) error {
	e.Write(insertRelationOnce, e.Room.Number, relationPin, e.TargetEvent.Seq, e.TargetEvent.Seq)
	return nil
}

func applyUnpin(e *Event) error {
	seq := e.TargetEvent.Seq
	if pinned, err := e.countRelations(relationPin, seq); err != nil {
		return err
	} else if pinned == 0 {
		return spec.Errorf(spec.NoChange, "the message is not pinned")
	}
	return unpin(e)
}

func unpin(e *Event) error {
	e.unrelate(relationPin, e.TargetEvent.Seq, e.TargetEvent.Seq)
	return nil
}

const insertRelationOnce = `INSERT INTO relations VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`

var relationsTable = store.NewTable("relations", []store.Column{
	{Name: "room", Type: store.Integer}, {Name: "kind", Type: store.Text}, {Name: "target", Type: store.Integer}, {Name: "seq", Type: store.Integer},
})

func (c *Change) relate(kind string, target, seq int64) {
	c.ProjectRow(relationsTable, c.Room.Number, kind, target, seq)
}

func (c *Change) unrelate(kind string, target, seq int64) {
	c.Write(`DELETE FROM relations WHERE room = $1 AND kind = $2 AND target = $3 AND seq = $4`, c.Room.Number, kind, target, seq)
}

func (c *Change) countRelations(kind string, target int64) (int64, error) {
	return store.One(c.Context(), c.DB(), store.Value[int64],
		`SELECT count(*) FROM relations WHERE room = $1 AND kind = $2 AND target = $3`, c.Room.Number, kind, target)
}

// Reveal ends the withholding of the events from seq on.
func (c *Change) Reveal(from int64) {
	c.Write(`UPDATE log SET hidden = 0 WHERE room = $1 AND seq >= $2 AND hidden = $3 AND secret IS NOT NULL`, c.Room.Number, from, int64(ledger.Withheld))
	c.applyQuarantine()
}
