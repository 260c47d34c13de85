package peers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// Peer is a domain that is, or was, linked with this one.
type Peer struct {
	Domain string
	// Keys has its federation key, and every receipt and approval key that it has had.
	Keys spec.Keyring
	// Classes are those that both sides agreed to share.
	Classes   []spec.Class
	State     spec.PeerState
	ExpiresAt time.Time
	// Reproof means that its people must also prove a passkey to this domain.
	Reproof bool
}

// Usable returns the refusal for a peer with which nothing may be exchanged.
func (p Peer) Usable(now time.Time) error {
	switch p.at(now).State {
	case spec.PeerStateActive:
		return nil
	case spec.PeerStateRemoved:
		return spec.Errorf(spec.PeerRemoved, "the link with %s was removed", p.Domain)
	case spec.PeerStateExpired:
		return spec.Errorf(spec.PeerSuspended, "the link with %s has expired; a new peer file from it renews the link", p.Domain)
	default:
		return spec.Errorf(spec.PeerSuspended, "the link with %s is suspended", p.Domain)
	}
}

func (p Peer) at(now time.Time) Peer {
	if p.State == spec.PeerStateActive && !now.Before(p.ExpiresAt) {
		p.State = spec.PeerStateExpired
	}
	return p
}

// ChangedID is what [ledger.Tx.Changed] names when a peer changes.
func ChangedID(domain string) string { return "peer:" + domain }

// terms is what an administrator approved, and the keys as rotations have left them.
type terms struct {
	Card    spec.PeerCard `json:"card"`
	Allowed []spec.Class  `json:"allowed"` // by the administrator
	Reproof bool          `json:"reproof"`
	AddedAt time.Time     `json:"added_at"`
	// Keys is those of the card and of all earlier ones.
	Keys spec.Keyring `json:"keys"`
	// Retired is its latest federation keys before the card's. The last verifies until OverlapEnds.
	Retired     [][]byte  `json:"retired"`
	OverlapEnds time.Time `json:"overlap_ends"`
}

const maxRetired = 16

func (t *terms) replaceKey(key []byte, overlapEnds time.Time) {
	t.Retired = append(t.Retired[max(0, len(t.Retired)+1-maxRetired):], t.Card.FederationKey)
	t.Card.FederationKey, t.OverlapEnds = key, overlapEnds
}

// link is a peer's row.
type link struct {
	terms
	state spec.PeerState // never expired
	// Of our own key: the generation that the peer is known to have, and the newest.
	acknowledged, generation int64
}

const linkQuery = `SELECT state, terms, acknowledged, (` + generationQuery + `) FROM peers `

func scanLink(row store.Row) (l link, err error) {
	var encoded []byte
	if err := row.Scan(&l.state, &encoded, &l.acknowledged, &l.generation); err != nil {
		return l, err
	}
	err = json.Unmarshal(encoded, &l.terms)
	return l, err
}

func (l *link) save(tx *ledger.Tx) {
	tx.Write(`INSERT INTO peers VALUES ($1, $2, $3, 0) ON CONFLICT (domain) DO UPDATE SET state = $2, terms = $3`,
		l.Card.Domain, l.state, []byte(spec.MustEncode(&l.terms)))
	tx.Changed(ChangedID(l.Card.Domain))
}

// verifying returns the federation keys that the peer may sign with.
func (l *link) verifying(now time.Time) [][]byte {
	if now.Before(l.OverlapEnds) {
		return [][]byte{l.Card.FederationKey, l.Retired[len(l.Retired)-1]}
	}
	return [][]byte{l.Card.FederationKey}
}

func (s *Service) load(ctx context.Context, domain string) (link, error) {
	l, err := store.One(ctx, s.db, scanLink, linkQuery+`WHERE domain = $1`, domain)
	if errors.Is(err, store.ErrNoRows) {
		return l, spec.Errorf(spec.UnknownPeer, "%s has no link with %.253q", s.domain.Name, domain)
	}
	return l, err
}

func (s *Service) loadAll(ctx context.Context) ([]link, error) {
	return store.List(ctx, s.db, scanLink, linkQuery+`ORDER BY domain`)
}

func (s *Service) peerOf(l *link) Peer {
	return Peer{
		Domain: l.Card.Domain, State: l.state, ExpiresAt: l.Card.ExpiresAt, Reproof: l.Reproof,
		Keys:    append(slices.Clip(l.Keys), spec.PublicKey{Purpose: spec.FederationKey, Key: l.Card.FederationKey}),
		Classes: spec.CommonClasses(l.Card.Classes, l.Allowed, s.options.Classes),
	}.at(s.ledger.Now())
}

// Find returns a peer in any state, or [spec.UnknownPeer].
func (s *Service) Find(ctx context.Context, domain string) (Peer, error) {
	l, err := s.load(ctx, domain)
	if err != nil {
		return Peer{}, err
	}
	return s.peerOf(&l), nil
}

// Current is [Service.Find] at this point of the log.
func (s *Service) Current(tx *ledger.Tx, domain string) (Peer, error) {
	peer, err := s.cache.Get(tx, ChangedID(domain), func() (Peer, error) { return s.Find(tx.Context(), domain) })
	return peer.at(tx.Now()), err
}

// All returns the peers in any state, by domain.
func (s *Service) All(ctx context.Context) (peers []Peer, err error) {
	links, err := s.loadAll(ctx)
	for i := range links {
		peers = append(peers, s.peerOf(&links[i]))
	}
	return peers, err
}

// KeysOf returns a peer's keys, also after its removal, or none for a domain that was never one.
func (s *Service) KeysOf(ctx context.Context, domain string) (spec.Keyring, error) {
	peer, err := s.Find(ctx, domain)
	if spec.CodeOf(err) == spec.UnknownPeer {
		return nil, nil
	}
	return peer.Keys, err
}
