package legal

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"parley/internal/identity"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// matter is a matter and its holds, released ones too.
type matter struct {
	spec.Matter
	holds []*hold
}

var errNoSuchMatter = spec.Errorf(spec.NotFound, "there is no such matter; 'parley legal matters' lists them")

// matters returns those that a person may know of. A custodian knows of none of
// their own, whatever their role, and so can neither release nor export it.
func (s *Service) matters(ctx context.Context, person spec.PersonID) ([]*matter, error) {
	all, err := store.List(ctx, s.db, func(row store.Row) (*matter, error) {
		var m matter
		var openedMS int64
		err := row.Scan(&m.MatterID, &m.Name, &openedMS)
		m.OpenedAt = spec.TimeOf(openedMS)
		return &m, err
	}, `SELECT id, name, opened_at FROM legal_matters ORDER BY opened_at, id`)
	if err != nil {
		return nil, err
	}
	holds, err := store.List(ctx, s.db, scanHold, holdQuery+`ORDER BY position`)
	byMatter, conflicted := map[string][]*hold{}, map[string]bool{}
	for _, h := range holds {
		byMatter[h.matter] = append(byMatter[h.matter], h)
		conflicted[h.matter] = conflicted[h.matter] || slices.Contains(h.Answerable, person)
	}
	for _, m := range all {
		m.holds = byMatter[m.MatterID]
		m.ActiveHolds = len(activeOf(m.holds))
	}
	return slices.DeleteFunc(all, func(m *matter) bool { return conflicted[m.MatterID] }), err
}

func (s *Service) findMatter(ctx context.Context, caller *identity.Caller, match func(*matter) bool) (*matter, error) {
	matters, err := s.matters(ctx, caller.Person.ID)
	if err != nil {
		return nil, err
	}
	switch matters = slices.DeleteFunc(matters, func(m *matter) bool { return !match(m) }); len(matters) {
	case 0:
		return nil, errNoSuchMatter
	case 1:
		return matters[0], nil
	}
	// One was opened by a custodian of another, who could not know of it.
	return nil, spec.Errorf(spec.Conflict, "%d matters have this name; give an ID from 'parley legal matters'", len(matters))
}

// named matches an ID, or a name however its case, accents and spaces were typed.
func named(text string) func(*matter) bool {
	fold := func(name string) string {
		return cases.Fold().String(norm.NFKC.String(strings.Join(strings.Fields(name), " ")))
	}
	return func(m *matter) bool { return m.MatterID == text || fold(m.Name) == fold(text) }
}

// ListMatters lists the matters.
func (s *Service) ListMatters(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.MatterList, err error) {
	if err := s.Directory.Check(ctx, caller, reading); err != nil {
		return list, err
	}
	matters, err := s.matters(ctx, caller.Person.ID)
	for _, m := range matters {
		list.Matters = append(list.Matters, m.Matter)
	}
	return list, err
}

// GetMatter returns all that is known of a matter.
func (s *Service) GetMatter(ctx context.Context, caller *identity.Caller, in *spec.MatterQuery) (file spec.MatterFile, err error) {
	if err := s.Directory.Check(ctx, caller, reading); err != nil {
		return file, err
	}
	m, err := s.findMatter(ctx, caller, named(in.Matter))
	if err != nil {
		return file, err
	}
	file.Matter, file.Fingerprint = m.Matter, s.Key.Succession().Fingerprint(s.Key.Keyring())
	for _, h := range m.holds {
		described, err := s.describeHold(ctx, h)
		if err != nil {
			return file, err
		}
		file.Holds = append(file.Holds, described)
	}
	exports, err := s.exports(ctx, `matter = $1`, m.MatterID)
	if err != nil {
		return file, err
	}
	for _, e := range exports {
		file.Exports = append(file.Exports, e.Export)
	}
	file.Custody, err = s.custodyOf(ctx, m.MatterID)
	return file, err
}

// ListRooms finds rooms to name in a hold. It gives their names and nothing that was said in them.
func (s *Service) ListRooms(ctx context.Context, caller *identity.Caller, in *spec.PageQuery) (spec.RoomLabelPage, error) {
	if err := s.Directory.Check(ctx, caller, reading); err != nil {
		return spec.RoomLabelPage{}, err
	}
	return s.Rooms.AllRooms(ctx, in)
}

func activeOf(holds []*hold) (active []roomserver.Hold) {
	for _, h := range holds {
		if h.releasedMS == 0 {
			active = append(active, h.Hold)
		}
	}
	return active
}

func (m *matter) activeIDs() (ids []string) {
	for _, h := range m.holds {
		if h.releasedMS == 0 {
			ids = append(ids, h.id)
		}
	}
	return ids
}
