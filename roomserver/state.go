package roomserver

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/cases"

	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// roomState is a room in the sequencer's cache. Members load one by one, so a
// large room costs no more than a small one.
type roomState struct {
	room    rules.Room
	key     *keys.Room
	members map[spec.PersonID]rules.Member
	roots   []spec.EventID // known to start threads, which nothing undoes
	quoted  bool           // a message has answered another
}

func (s *Service) state(tx *ledger.Tx, id spec.RoomID) (*roomState, error) {
	return s.rooms.Get(tx, string(id), func() (*roomState, error) {
		row, err := store.One(tx.Context(), s.db, func(row store.Row) (r roomRow, err error) {
			err = row.Scan(r.fields()...)
			return r, err
		}, `SELECT `+roomColumns+` FROM rooms r WHERE id = $1`, id)
		if err != nil {
			return nil, err
		}
		state := &roomState{members: map[spec.PersonID]rules.Member{}}
		if state.room, err = row.room(); err != nil {
			return nil, err
		}
		state.key, err = s.key.Room(id, row.wrappedKey)
		return state, err
	})
}

func (s *Service) loadMember(ctx context.Context, room int64, person spec.PersonID) (rules.Member, error) {
	var stored memberRow
	err := s.db.Each(ctx, `SELECT `+memberColumns+` FROM members m WHERE room = $1 AND person = $2`, []any{room, person},
		func(row store.Row) error { return row.Scan(stored.fields()...) })
	member, parseErr := stored.member(person)
	return member, errors.Join(err, parseErr)
}

const roomColumns = `r.number, r.id, r.kind, r.class, r.governance, r.created_at, r.wrapped_key, r.name, r.topic,
	r.visibility, r.history, r.shared_from, r.expires_at, r.state, r.owner_domain, r.owner_epoch,
	r.membership_epoch, r.revision, r.members, r.owners, r.sharing`

type roomRow struct {
	rules.Room
	governance, wrappedKey, sharing []byte
	createdMS, expiresMS            int64
}

func (r *roomRow) fields() []any {
	return []any{
		&r.Number, &r.ID, &r.Kind, &r.Class, &r.governance, &r.createdMS, &r.wrappedKey, &r.Name, &r.Topic,
		&r.Visibility, &r.History, &r.SharedFrom, &r.expiresMS, &r.State, &r.OwnerDomain, &r.OwnerEpoch,
		&r.MembershipEpoch, &r.Revision, &r.Members, &r.Owners, &r.sharing,
	}
}

func (r *roomRow) room() (rules.Room, error) {
	r.CreatedAt, r.ExpiresAt = spec.TimeOf(r.createdMS), spec.TimeOf(r.expiresMS)
	err := json.Unmarshal(r.governance, &r.Governance)
	if err == nil && len(r.sharing) > len("{}") {
		err = json.Unmarshal(r.sharing, &r.Sharing)
	}
	return r.Room, err
}

// memberColumns also reads the missing side of a left join.
const memberColumns = `coalesce(m.membership, ''), coalesce(m.role, ''), m.intervals, coalesce(m.notice_seq, 0), coalesce(m.floor, 0)`

type memberRow struct {
	rules.Member
	intervals []byte
}

func (m *memberRow) fields() []any {
	return []any{&m.Membership, &m.Role, &m.intervals, &m.NoticeSeq, &m.Floor}
}

func (m *memberRow) member(person spec.PersonID) (rules.Member, error) {
	if m.Membership == "" {
		return rules.Member{Person: person, Membership: spec.Outside}, nil
	}
	m.Person = person
	err := json.Unmarshal(m.intervals, &m.Intervals)
	return m.Member, err
}

func insertRoom(tx *ledger.Tx, room rules.Room, wrappedKey []byte) {
	tx.Write(`INSERT INTO rooms VALUES ($1, $2, $3, $4, $5, $6, $7, '', '', '', '', '', 0, 0, '', '', 0, 0, 0, 0, 0, $5)`,
		room.Number, room.ID, room.Kind, room.Class, []byte(spec.MustEncode(room.Governance)), room.CreatedAt.UnixMilli(), wrappedKey)
}

func updateRoom(tx *ledger.Tx, room rules.Room) {
	tx.Write(`
		UPDATE rooms SET name = $2, folded_name = $3, topic = $4, visibility = $5, history = $6, shared_from = $7, expires_at = $8,
			state = $9, owner_domain = $10, owner_epoch = $11, membership_epoch = $12, revision = $13, members = $14, owners = $15,
			governance = $16, sharing = $17
		WHERE number = $1`,
		room.Number, room.Name, fold(room.Name), room.Topic, room.Visibility, room.History, room.SharedFrom, spec.UnixMS(room.ExpiresAt),
		room.State, room.OwnerDomain, room.OwnerEpoch, room.MembershipEpoch, room.Revision, room.Members, room.Owners,
		[]byte(spec.MustEncode(room.Governance)), []byte(spec.MustEncode(&room.Sharing)))
	tx.Changed(string(room.ID))
}

func saveMember(tx *ledger.Tx, room int64, member rules.Member, revision int64) {
	tx.Write(`
		INSERT INTO members VALUES ($1, $2, $3, $4, $5, $6, 0, FALSE, $7, $8, $9, FALSE)
		ON CONFLICT (room, person) DO UPDATE SET membership = $3, role = $4, intervals = $5, notice_seq = $6, floor = $7, revision = $8`,
		room, member.Person, member.Membership, member.Role, []byte(spec.MustEncode(member.Intervals)), member.NoticeSeq,
		member.Floor, revision, spec.DomainOf(member.Person))
	tx.Changed(string(member.Person))
}

func fold(text string) string { return cases.Fold().String(text) }
