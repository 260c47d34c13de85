// Package search finds messages by their words.
//
// The index holds keyed hashes of terms, and only proposes candidates: each is
// opened through the searcher's view and matched against its current text. What
// the index has not reached yet is scanned, so results never lag behind a send.
package search

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"parley/internal/identity"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

const (
	// maxCandidates and maxHits end a page early, with a way to continue, when most hits turn out to be hidden or elsewhere.
	maxCandidates     = 20_000
	maxHits           = 200_000
	candidatesPerLoad = 64
	maxHitsPerStep    = 8192
	positionsPerScan  = 512
	// Naming a room to the index costs about as much as passing over so many hits in other rooms.
	hitsPerRoomTerm = 100
	maxRoomTerms    = 1000
)

// Service searches one domain.
type Service struct {
	index   *store.DB
	dialect dialect
	ledger  *ledger.Ledger
	rooms   *roomserver.Service
	termKey []byte
	pages   *keys.Opaque

	// Only Maintain's goroutine touches these.
	lastHead int64
	lastLook time.Time
}

// Open returns a service whose index is in the given database.
func Open(ctx context.Context, index *store.DB, l *ledger.Ledger, rooms *roomserver.Service, key *keys.Domain) (*Service, error) {
	s := &Service{
		index: index, dialect: dialects[index.Dialect()], ledger: l, rooms: rooms,
		termKey: key.Secret(keys.SearchTerms), pages: key.Opaque(keys.SearchPages, l.Domain().Incarnation),
	}
	// An index file can outlive the database that it was built from.
	return s, index.Commit(ctx, store.Exec(`UPDATE search_progress SET position = 0 WHERE position > $1`, l.Position()))
}

// hunt is one search in progress. It walks the log downward from until to after.
type hunt struct {
	*Service
	in    *spec.SearchQuery
	query query
	views map[int64]*roomserver.View

	until, after int64
	indexed      int64   // above it, the log is scanned
	tooLate      int64   // above it, only an edit of an earlier message can match
	share        float64 // of the log, that the views' rooms have
	hits         int
	candidates   int
	bytes        int
	found        []spec.Event
}

// Search returns a page of the messages that match, of those that the caller may see.
func (s *Service) Search(ctx context.Context, caller *identity.Caller, in *spec.SearchQuery) (page spec.SearchPage, err error) {
	if len(in.Text) > spec.MaxQueryBytes {
		return page, spec.Errorf(spec.TooLarge, "the search text is longer than %d bytes", spec.MaxQueryBytes)
	}
	if in.Room.Encrypted() {
		return page, spec.Errorf(spec.InvalidRequest, "the server cannot read this room; it is searched on a member's device")
	}
	h := &hunt{Service: s, in: in, query: parseQuery(in.Text)}
	if len(h.query) == 0 && (in.Text != "" || in.From == "" && in.Room == "") {
		return page, spec.Errorf(spec.InvalidRequest, "the search has no word in it; punctuation is not indexed")
	}
	if err := h.setBounds(ctx); err != nil {
		return page, err
	}
	if err := h.openViews(ctx, caller); err != nil || len(h.views) == 0 {
		return page, err
	}
	for h.until > h.after && !h.full() {
		if err := h.step(ctx); err != nil {
			return page, err
		}
	}
	if page.Events = h.found; h.until > h.after {
		page.Next = s.pages.Encode(binary.BigEndian.AppendUint64(nil, uint64(h.until)))
	}
	return page, s.rooms.Label(ctx, page.Events)
}

func (h *hunt) full() bool {
	return len(h.found) == h.in.Limit || h.candidates >= maxCandidates || h.hits >= maxHits || h.bytes >= spec.MaxPageBytes
}

func (h *hunt) setBounds(ctx context.Context) (err error) {
	if h.indexed, err = h.Service.indexed(ctx); err != nil {
		return err
	}
	if h.until, err = h.ledger.StoredPosition(ctx); err != nil {
		return err
	}
	if h.in.Page != "" {
		position, ok := h.pages.Decode(h.in.Page)
		if !ok {
			return spec.Errorf(spec.InvalidCursor, "page is not the next of an earlier search")
		}
		h.until = int64(binary.BigEndian.Uint64(position))
	}
	if h.tooLate = h.until; !h.in.Before.IsZero() {
		if h.tooLate, err = h.ledger.PositionBefore(ctx, h.in.Before, h.until); err != nil {
			return err
		}
	}
	if !h.in.After.IsZero() {
		h.after, err = h.ledger.PositionBefore(ctx, h.in.After, h.until)
	}
	return err
}

func (h *hunt) openViews(ctx context.Context, caller *identity.Caller) (err error) {
	views := make([]*roomserver.View, 1)
	if h.in.Room != "" {
		views[0], err = h.rooms.View(ctx, caller, h.in.Room)
	} else {
		views, err = h.rooms.ViewsSince(ctx, caller, h.after)
	}
	if err != nil {
		return err
	}
	h.views = map[int64]*roomserver.View{}
	for _, view := range views {
		if view.Reads() {
			h.views[view.Room.Number] = view
			h.share += float64(view.AsOf) / float64(max(1, h.ledger.Position()))
		}
	}
	return nil
}

func (h *hunt) step(ctx context.Context) error {
	if h.until > h.indexed {
		reached := max(h.indexed, h.after, h.until-positionsPerScan)
		candidates, err := h.rooms.TextsOfRooms(ctx, reached, h.until, slices.Collect(maps.Keys(h.views)))
		if err != nil {
			return err
		}
		return h.examineDownTo(ctx, candidates, reached)
	}
	hits, reached, err := h.nextHits(ctx)
	var positions []int64
	for _, hit := range hits {
		if h.views[hit.room] != nil {
			positions = append(positions, hit.position)
		}
	}
	for chunk := range slices.Chunk(positions, candidatesPerLoad) {
		var candidates []*roomserver.Stored
		if candidates, err = h.rooms.TextsAt(ctx, chunk); err == nil {
			err = h.examineDownTo(ctx, candidates, chunk[len(chunk)-1]-1)
		}
		if h.candidates += len(chunk); err != nil || h.full() {
			return err
		}
	}
	h.until, h.hits = reached, h.hits+len(hits)
	return err
}

// nextHits returns all the hits above reached, of any room. It asks for about as many as should fill the page.
func (h *hunt) nextHits(ctx context.Context) (hits []hit, reached int64, err error) {
	terms, reached := h.query.terms(), h.after
	if h.in.From != "" {
		terms = append(terms, authorTerm(h.in.From))
	}
	if h.until > h.tooLate {
		terms, reached = append(terms, editTerm), max(h.after, h.tooLate)
	}
	wanted := float64(h.in.Limit - len(h.found))
	expected := wanted * (1/h.share + float64(h.hits)) / float64(1+len(h.found)) // The share is a first guess, which each step corrects.
	var rooms []string
	if len(terms) == 0 || len(h.views) <= maxRoomTerms && expected > float64(hitsPerRoomTerm*len(h.views)) {
		for _, view := range h.views {
			rooms = append(rooms, roomTerm(view.Room.ID))
		}
		expected = wanted
	}
	limit := int(min(expected+candidatesPerLoad, maxHitsPerStep))
	if hits, err = h.find(ctx, terms, rooms, reached, h.until, limit); len(hits) == limit {
		reached = hits[limit-1].position - 1
	}
	return hits, reached, err
}

// examineDownTo takes candidates, which are all that there are above reached, until the page is full.
func (h *hunt) examineDownTo(ctx context.Context, candidates []*roomserver.Stored, reached int64) error {
	for _, candidate := range candidates {
		if err := h.examine(ctx, candidate); err != nil {
			return err
		}
		if h.full() {
			reached = candidate.Position - 1
			break
		}
	}
	h.until = reached
	return nil
}

// examine keeps a candidate's message if the candidate is its current version, and matches.
func (h *hunt) examine(ctx context.Context, candidate *roomserver.Stored) error {
	view := h.views[candidate.Room]
	if view == nil || h.in.From != "" && candidate.Actor.Author() != h.in.From {
		return nil
	}
	content, _, err := view.Open(candidate)
	if content == nil || !h.query.matches(spec.SearchText(content)) {
		return err
	}
	stored := candidate
	if candidate.Target != "" {
		if stored, err = view.Load(ctx, candidate.Target); err != nil {
			return err
		}
	}
	shown, err := view.PresentUnlabelled(ctx, []*roomserver.Stored{stored})
	if err != nil {
		return err
	}
	message := shown[0]
	isCurrent := bytes.Equal(message.Content, content) && message.EditedAt.IsZero() == (candidate.Type == spec.Message) &&
		!message.EditedAt.After(spec.TimeOf(candidate.TimeMS))
	inPeriod := !message.Time.Before(h.in.After) && (h.in.Before.IsZero() || message.Time.Before(h.in.Before))
	if isCurrent && inPeriod && !slices.ContainsFunc(h.found, func(e spec.Event) bool { return e.EventID == message.EventID }) {
		h.found, h.bytes = append(h.found, message), h.bytes+len(content)
	}
	return nil
}
